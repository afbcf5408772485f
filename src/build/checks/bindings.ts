/** Finds where a name was declared, so that one `ctx` is not taken for another. */
import type * as ESTree from "estree";
import { type Node, type Syntax, keyOf } from "./syntax.js";

export interface Binding {
  /** The parameter, or the declaration's left side, that holds the name. */
  pattern: Node;
  /** The keys that destructuring takes to reach the name, unless one is not spelled out. */
  keys: string[] | undefined;
  /** The value of a `const`. */
  value?: Node | null;
  parameter?: { of: ESTree.Function; index: number };
}

const scopes = new WeakMap<Node, Map<string, Binding>>();

export function bindingOf(syntax: Syntax, name: ESTree.Identifier): Binding | undefined {
  for (const scope of syntax.ancestorsOf(name)) {
    const bindings = scopes.getOrInsertComputed(scope, () => new Map(declaredBy(scope)));
    const binding = bindings.get(name.name);
    if (binding) return binding;
  }
  return undefined;
}

function declaredBy(scope: Node): [string, Binding][] {
  switch (scope.type) {
    case "FunctionDeclaration":
    case "FunctionExpression":
    case "ArrowFunctionExpression":
      return scope.params.flatMap((pattern, index) =>
        bind(pattern, { parameter: { of: scope, index } }),
      );
    case "Program":
    case "BlockStatement":
      return scope.body.flatMap(variablesOf);
    case "SwitchCase":
      return scope.consequent.flatMap(variablesOf);
    case "ForStatement":
      return variablesOf(scope.init);
    case "ForInStatement":
    case "ForOfStatement":
      return variablesOf(scope.left);
    case "CatchClause":
      return scope.param ? bind(scope.param, {}) : [];
    default:
      return [];
  }
}

function variablesOf(statement: Node | null | undefined): [string, Binding][] {
  if (statement?.type === "FunctionDeclaration" && statement.id) return bind(statement.id, {});
  if (statement?.type !== "VariableDeclaration") return [];
  return statement.declarations.flatMap(({ id, init }) =>
    bind(id, { value: statement.kind === "const" ? init : undefined }),
  );
}

function bind(pattern: Node, source: Pick<Binding, "value" | "parameter">): [string, Binding][] {
  return namesIn(pattern, []).map(([name, keys]) => [name, { pattern, keys, ...source }]);
}

function namesIn(pattern: Node | null, keys: Binding["keys"]): [string, Binding["keys"]][] {
  switch (pattern?.type) {
    case "Identifier":
      return [[pattern.name, keys]];
    case "ObjectPattern":
      return pattern.properties.flatMap((property) => namesIn(property, keys));
    case "Property": {
      const key = keyOf(pattern);
      return namesIn(pattern.value, keys && key !== undefined ? [...keys, key] : undefined);
    }
    case "ArrayPattern":
      return pattern.elements.flatMap((element) => namesIn(element, undefined));
    case "AssignmentPattern":
      return namesIn(pattern.left, undefined);
    case "RestElement":
      return namesIn(pattern.argument, undefined);
    default:
      return [];
  }
}
