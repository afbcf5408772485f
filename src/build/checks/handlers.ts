/** Checks on `@OnEvent` methods and on what handlers return. */
import type { Finding } from "./check.js";
import { type Node, type NodeOf, type Syntax, keyOf, stringOf } from "./syntax.js";

const RESERVED_KEY = "_modelCalls";

export function* literalEventTypes(syntax: Syntax): Iterable<Finding> {
  for (const { decorator, type } of eventDecorators(syntax)) {
    if (stringOf(type) !== undefined) continue;
    const message = 'The type in @OnEvent must be a string literal, as in @OnEvent("ping").';
    yield { node: type ?? decorator, message };
  }
}

/** A subclass may bind a type again, so only the methods of one class are compared. */
export function* duplicateHandlers(syntax: Syntax): Iterable<Finding> {
  const classes = new Map<Node | undefined, Map<string, Node>>();
  for (const { decorator, type: node } of eventDecorators(syntax)) {
    const type = stringOf(node);
    if (type === undefined) continue;
    const [method, body] = syntax.ancestorsOf(decorator);
    const methods = classes.getOrInsert(body, new Map());
    const first = methods.getOrInsert(type, method!);
    if (first === method) continue;
    const name = keyOf(first as NodeOf<"MethodDefinition">) ?? "another method";
    yield { node: node!, message: `"${type}" is already handled by ${name}. Keep one of them.` };
  }
}

export function* reservedResultKey(syntax: Syntax): Iterable<Finding> {
  const properties = syntax.all("ObjectExpression").flatMap((object) => object.properties);
  const assigned = syntax.all("AssignmentExpression").map((assignment) => assignment.left);
  for (const node of [...properties, ...assigned]) {
    if (node.type !== "Property" && node.type !== "MemberExpression") continue;
    if (keyOf(node) !== RESERVED_KEY) continue;
    yield { node, message: `${RESERVED_KEY} is set by Dormer, to report model usage. Remove it.` };
  }
}

/** The name of the SDK's decorator that this is, called or not. */
export function decoratorName(
  syntax: Syntax,
  { expression }: NodeOf<"Decorator">,
): string | undefined {
  return syntax.sdkName(expression.type === "CallExpression" ? expression.callee : expression);
}

function eventDecorators(syntax: Syntax): { decorator: Node; type: Node | undefined }[] {
  return syntax
    .all("Decorator")
    .filter((decorator) => decoratorName(syntax, decorator) === "OnEvent")
    .map((decorator) => {
      const { expression } = decorator;
      const [type] = expression.type === "CallExpression" ? expression.arguments : [];
      return { decorator, type };
    });
}
