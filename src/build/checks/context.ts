/**
 * Tells which expressions are Dormer's `ctx`, or a part of it. A name alone proves nothing: it must
 * have the SDK's type, or be the parameter in which the runtime passes it.
 */
import type * as ESTree from "estree";
import { type Binding, bindingOf } from "./bindings.js";
import { decoratorName } from "./handlers.js";
import { type Node, type NodeOf, type Syntax, keyOf, unwrap } from "./syntax.js";

const CONTEXT_TYPES = ["Context", "AgentContext", "ToolContext"];
const LIFECYCLE = ["onInit", "onMessage", "run", "onConfigChange", "onShutdown", "onIdleTimeout"];
const POSITION_BY_DECORATOR: Record<string, number> = { OnEvent: 1, OnStart: 0, OnClose: 0 };

/** Longer chains are not followed, which also ends a cycle of constants. */
const MAX_STEPS = 8;

interface Annotated {
  typeAnnotation?: { typeAnnotation: { typeName?: Node } };
}

/** For example "models" for `ctx.models`, and "" for `ctx` itself. */
export function pathFromContext(syntax: Syntax, node: Node): string | undefined {
  return keysFromContext(syntax, node, MAX_STEPS)?.join(".");
}

function keysFromContext(syntax: Syntax, given: Node, steps: number): string[] | undefined {
  if (steps === 0) return undefined;
  const node = unwrap(given);
  if (node.type === "MemberExpression") {
    const key = keyOf(node);
    if (key === undefined) return undefined;
    return keysFromContext(syntax, node.object, steps - 1)?.concat(key);
  }
  const binding = node.type === "Identifier" ? bindingOf(syntax, node) : undefined;
  if (!binding?.keys) return undefined;
  if (holdsContext(syntax, binding)) return binding.keys;
  if (!binding.value) return undefined;
  return keysFromContext(syntax, binding.value, steps - 1)?.concat(binding.keys);
}

function holdsContext(syntax: Syntax, { pattern, parameter }: Binding): boolean {
  const typeName = (pattern as Annotated).typeAnnotation?.typeAnnotation.typeName;
  if (typeName && CONTEXT_TYPES.includes(syntax.sdkName(typeName) ?? "")) return true;
  return parameter !== undefined && contextPosition(syntax, parameter.of) === parameter.index;
}

/** Which of this function's parameters is `ctx`, if the runtime calls it. */
function contextPosition(syntax: Syntax, callback: ESTree.Function): number | undefined {
  const [owner, holder, outer] = syntax.ancestorsOf(callback);
  if (owner?.type === "MethodDefinition") {
    const { decorators = [] } = owner as { decorators?: NodeOf<"Decorator">[] };
    const decorated = decorators
      .map((decorator) => POSITION_BY_DECORATOR[decoratorName(syntax, decorator) ?? ""])
      .find((position) => position !== undefined);
    const isLifecycle = LIFECYCLE.includes(keyOf(owner) ?? "") && isInBaseAgent(syntax, owner);
    return isLifecycle ? 0 : decorated;
  }
  if (owner?.type === "Property" && holder?.type === "ObjectExpression") {
    const isTool = outer?.type === "CallExpression" && syntax.sdkName(outer.callee) === "tool";
    return isTool && keyOf(owner) === "execute" ? 1 : undefined;
  }
  if (owner?.type === "CallExpression" && owner.callee.type === "MemberExpression") {
    const isListener =
      owner.callee.object.type === "ThisExpression" && keyOf(owner.callee) === "on";
    return isListener && isInBaseAgent(syntax, owner) ? 0 : undefined;
  }
  return undefined;
}

function isInBaseAgent(syntax: Syntax, node: Node): boolean {
  for (const above of syntax.ancestorsOf(node)) {
    if (above.type !== "ClassDeclaration" && above.type !== "ClassExpression") continue;
    return !!above.superClass && syntax.sdkName(above.superClass) === "BaseAgent";
  }
  return false;
}
