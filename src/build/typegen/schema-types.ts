/** Writes JSON Schemas as TypeScript types. What a type cannot say is left to the server's check. */
import { isRecord } from "../../protocol/json.js";

type Schema = Record<string, unknown>;

/** One event's schema, and the alias of each part of it that a `$ref` names. */
interface Document {
  root: unknown;
  aliasByRef: Map<string, string>;
}

const PRIMITIVES = new Map([
  ["string", "string"],
  ["number", "number"],
  ["integer", "number"],
  ["boolean", "boolean"],
  ["null", "null"],
]);

export function member(
  key: string,
  type: string,
  { isOptional, description }: { isOptional?: boolean; description?: unknown } = {},
): string {
  const text = typeof description === "string" ? description.replace(/\s+/g, " ") : "";
  const comment = text && `/** ${text.replaceAll("*/", "*\\/")} */ `;
  const name = /^[A-Za-z_$][\w$]*$/.test(key) ? key : JSON.stringify(key);
  return `${comment}${name}${isOptional ? "?" : ""}: ${type};`;
}

export class SchemaTypes {
  /** Declarations that the types need. A schema may refer to itself, so each `$ref` has a name. */
  readonly aliases: string[] = [];
  #aliasCount = 0;

  typeOf(root: unknown): string {
    return this.#type(root, { root, aliasByRef: new Map() });
  }

  #type(schema: unknown, document: Document): string {
    if (schema === false) return "never";
    if (!isRecord(schema)) return "unknown";
    if (typeof schema.$ref === "string") return this.#alias(schema.$ref, document);
    if ("const" in schema) return JSON.stringify(schema.const);
    if (Array.isArray(schema.enum))
      return join(
        "|",
        schema.enum.map((value) => JSON.stringify(value)),
      );

    const typesOf = (list: unknown): string[] =>
      listOf(list).map((each) => this.#type(each, document));
    const own = listOf(schema.type).map((name) => this.#named(String(name), schema, document));
    const unions = [own, typesOf(schema.anyOf), typesOf(schema.oneOf)]
      .filter((union) => union.length > 0)
      .map((union) => join("|", union));
    return join("&", [...unions, ...typesOf(schema.allOf)]);
  }

  #named(name: string, schema: Schema, document: Document): string {
    if (name === "object") return this.#object(schema, document);
    return name === "array" ? this.#array(schema, document) : (PRIMITIVES.get(name) ?? "unknown");
  }

  #object(schema: Schema, document: Document): string {
    const required = listOf(schema.required);
    const properties = Object.entries(isRecord(schema.properties) ? schema.properties : {});
    if (properties.length === 0) {
      return `{ [key: string]: ${this.#type(schema.additionalProperties, document)} }`;
    }
    const members = properties.map(([key, property]) =>
      member(key, this.#type(property, document), {
        isOptional: !required.includes(key),
        description: isRecord(property) && property.description,
      }),
    );
    // An index signature must also fit the named members.
    if (schema.additionalProperties) members.push("[key: string]: unknown;");
    return `{ ${members.join(" ")} }`;
  }

  #array(schema: Schema, document: Document): string {
    // Drafts before 2020 give a tuple as a list of `items`.
    const [leading, rest] = Array.isArray(schema.items)
      ? [schema.items as unknown[], schema.additionalItems]
      : [listOf(schema.prefixItems), schema.items];
    const others = `Array<${this.#type(rest, document)}>`;
    if (leading.length === 0) return others;
    const types = leading.map((item) => this.#type(item, document));
    return `[${[...types, ...(rest ? [`...${others}`] : [])].join(", ")}]`;
  }

  #alias(ref: string, document: Document): string {
    const known = document.aliasByRef.get(ref);
    if (known) return known;
    const name = `Shape${++this.#aliasCount}`;
    document.aliasByRef.set(ref, name);

    let target = document.root;
    for (const step of ref.split("/").slice(1)) {
      target = isRecord(target)
        ? target[step.replaceAll("~1", "/").replaceAll("~0", "~")]
        : undefined;
    }
    this.aliases.push(`type ${name} = ${this.#type(target, document)};`);
    return name;
  }
}

function listOf(value: unknown): unknown[] {
  return value === undefined ? [] : [value].flat();
}

function join(operator: "|" | "&", types: string[]): string {
  if (types.length > 1) return `(${types.join(` ${operator} `)})`;
  return types[0] ?? (operator === "|" ? "never" : "unknown");
}
