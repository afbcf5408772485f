import { type JsonObject, isRecord } from "./json.js";

/** The part of the Standard Schema interface that gives a JSON Schema. */
interface Describable {
  "~standard": {
    vendor: string;
    jsonSchema?: { input(options: { target: string }): object };
  };
}

/** Takes a JSON Schema, or a Standard Schema that can describe itself as one. */
export function toJsonSchema(schema: unknown): JsonObject {
  const standard = (schema as Partial<Describable> | undefined)?.["~standard"];
  if (standard && !standard.jsonSchema) {
    throw new TypeError(
      `This ${standard.vendor} schema cannot give a JSON Schema. Use a version of the library ` +
        "that implements Standard JSON Schema, or pass a JSON Schema.",
    );
  }
  const described = standard?.jsonSchema?.input({ target: "draft-07" }) ?? schema;
  if (!isRecord(described)) throw new TypeError("A schema is a Standard Schema or a JSON Schema.");
  return JSON.parse(JSON.stringify(described)) as JsonObject;
}
