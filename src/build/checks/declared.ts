/** Checks that the cubbies, models and published types that the code names are in its config. */
import type { Check, Declarations } from "./check.js";
import { pathFromContext } from "./context.js";
import { type Node, type Syntax, keyOf, stringOf, unwrap } from "./syntax.js";

/** A name that is worked out at run time is `undefined`, and is checked then. */
type Use = [node: Node, name: string | undefined];

export const declaredCubbies = requireDeclared("cubbies", "cubby", (syntax) =>
  firstArguments(syntax, "cubby").map((node) => [node, stringOf(node)]),
);

export const declaredPublishes = requireDeclared("publishes", "event type", (syntax) =>
  firstArguments(syntax, "publish").map((node) => [node, stringOf(node)]),
);

export const declaredModels = requireDeclared("models", "model", (syntax) => {
  const isModels = (node: Node): boolean => pathFromContext(syntax, node) === "models";
  const members = syntax.all("MemberExpression").filter(({ object }) => isModels(object));
  const destructured = syntax
    .all("VariableDeclarator")
    .flatMap(({ id, init }) => (init && isModels(init) ? propertiesOf(id) : []));
  const replies = firstArguments(syntax, "reply")
    .flatMap(propertiesOf)
    .filter((property) => keyOf(property) === "model");
  return [
    ...members.map((member): Use => [member.property, keyOf(member)]),
    ...destructured.map((property): Use => [property, keyOf(property)]),
    ...replies.map(({ value }): Use => [value, stringOf(value)]),
  ];
});

function requireDeclared(
  list: keyof Declarations,
  noun: string,
  findUses: (syntax: Syntax) => Use[],
): Check {
  return function* (syntax, surroundings) {
    for (const [node, name] of findUses(syntax)) {
      if (name === undefined) continue;
      const declared = surroundings.declarations()?.[list];
      if (!declared || declared.includes(name)) continue;
      const others = declared.length > 0 ? `, or use one of: ${declared.join(", ")}` : "";
      const advice = `Add it to ${list} in dormer.config.ts${others}.`;
      yield { node, message: `The ${noun} "${name}" is not declared. ${advice}` };
    }
  };
}

function firstArguments(syntax: Syntax, method: string): Node[] {
  return syntax
    .all("CallExpression")
    .filter(({ callee }) => pathFromContext(syntax, callee) === method)
    .flatMap((call) => call.arguments.slice(0, 1));
}

function propertiesOf(given: Node): Extract<Node, { type: "Property" }>[] {
  const node = unwrap(given);
  if (node.type !== "ObjectExpression" && node.type !== "ObjectPattern") return [];
  return [...node.properties].filter((property) => property.type === "Property");
}
