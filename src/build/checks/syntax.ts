/** One file's ESTree, indexed for the checks. The build's parser and ESLint's both give this shape. */
import type * as ESTree from "estree";

type ExtraNode = ESTree.BaseNode & { type: "Decorator"; expression: ESTree.Expression };

export type Node = ESTree.Node | ExtraNode;
export type NodeOf<Type extends Node["type"]> = Extract<Node, { type: Type }>;

/** Types are left out, so that every name in the index is used as a value. */
const SKIPPED_KEYS = new Set([
  ...["parent", "loc", "range", "tokens", "comments", "errors", "extra"],
  ...["typeAnnotation", "typeParameters", "typeArguments", "returnType", "implements"],
  ...["superTypeParameters", "superTypeArguments"],
]);
const SKIPPED_TYPES = new Set(["TSInterfaceDeclaration", "TSTypeAliasDeclaration"]);
const TRANSPARENT = /^(TS(As|Satisfies|NonNull)Expression|TSTypeAssertion|ChainExpression)$/;

export class Syntax {
  readonly #byType = new Map<string, Node[]>();
  readonly #parents = new Map<Node, Node>();
  /** What each local name that is imported from "dormer" stands for. A namespace is "*". */
  readonly #fromSdk = new Map<string, string | undefined>();

  constructor(readonly program: ESTree.Program) {
    const pending: Node[] = [program];
    for (let node = pending.pop(); node; node = pending.pop()) {
      this.#byType.getOrInsert(node.type, []).push(node);
      for (const child of childrenOf(node).reverse()) {
        this.#parents.set(child, node);
        pending.push(child);
      }
    }
    for (const { source, specifiers } of this.all("ImportDeclaration")) {
      for (const specifier of source.value === "dormer" ? specifiers : []) {
        const name = specifier.type === "ImportSpecifier" ? nameOf(specifier.imported) : "*";
        this.#fromSdk.set(specifier.local.name, name);
      }
    }
  }

  all<Type extends Node["type"]>(type: Type): NodeOf<Type>[] {
    return (this.#byType.get(type) ?? []) as NodeOf<Type>[];
  }

  parentOf(node: Node): Node | undefined {
    return this.#parents.get(node);
  }

  /** The nearest first. */
  *ancestorsOf(node: Node): Generator<Node> {
    for (let above = this.parentOf(node); above; above = this.parentOf(above)) yield above;
  }

  /** The export of "dormer" that this names, however it was imported. */
  sdkName(node: Node): string | undefined {
    if (node.type === "Identifier") return this.#fromSdk.get(node.name);
    const isInNamespace = node.type === "MemberExpression" && this.sdkName(node.object) === "*";
    return isInNamespace ? keyOf(node) : undefined;
  }
}

function childrenOf(node: Node): Node[] {
  const children: Node[] = [];
  for (const key of Object.keys(node)) {
    const value = (node as unknown as Record<string, unknown>)[key];
    if (typeof value !== "object" || SKIPPED_KEYS.has(key)) continue;
    for (const child of (Array.isArray(value) ? value : [value]) as (Node | null)[]) {
      if (child?.type && !SKIPPED_TYPES.has(child.type)) children.push(child);
    }
  }
  return children;
}

/** Less `as`, `!` and the like. */
export function unwrap(node: Node): Node {
  return TRANSPARENT.test(node.type) ? unwrap((node as { expression: Node }).expression) : node;
}

/** The text of a string literal. */
export function stringOf(given: Node | undefined): string | undefined {
  const node = given && unwrap(given);
  if (node?.type === "Literal") return typeof node.value === "string" ? node.value : undefined;
  if (node?.type !== "TemplateLiteral" || node.expressions.length > 0) return undefined;
  return node.quasis[0]?.value.cooked ?? undefined;
}

/** The name of a member, property or method, if the source spells it out. */
export function keyOf(
  node: ESTree.MemberExpression | ESTree.Property | ESTree.MethodDefinition,
): string | undefined {
  const key = node.type === "MemberExpression" ? node.property : node.key;
  return node.computed ? stringOf(key) : nameOf(key);
}

function nameOf(node: Node): string | undefined {
  return node.type === "Identifier" ? node.name : stringOf(node);
}
