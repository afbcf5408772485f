/** Reads the kinds of schema that authors bring: Standard Schemas, the AI SDK's, and plain JSON. */
import { toJsonSchema } from "../../protocol/json-schema.js";
import type { FunctionTool } from "../../protocol/models.js";
import type { Schema } from "../../sdk/tool.js";

export type Validation = { value: unknown; problem?: undefined } | { problem: string };

export interface ReadSchema {
  jsonSchema: FunctionTool["inputSchema"];
  /** Absent for a plain JSON Schema. */
  validate?: (value: unknown) => Promise<Validation>;
}

interface Issue {
  message: string;
  path?: readonly (PropertyKey | { key: PropertyKey })[];
}

interface StandardSchema {
  "~standard": {
    validate(value: unknown): Promise<{ value?: unknown; issues?: readonly Issue[] }>;
  };
}

interface AiSdkSchema {
  jsonSchema: unknown;
  validate?: (value: unknown) => Promise<{ success: boolean; value?: unknown; error?: Error }>;
}

const AI_SDK_SCHEMA = Symbol.for("vercel.ai.schema");

const known = new WeakMap<Schema, ReadSchema>();

export async function readSchema(schema: Schema): Promise<ReadSchema> {
  const read = known.get(schema) ?? (await describe(schema));
  known.set(schema, read);
  return read;
}

async function describe(given: Schema): Promise<ReadSchema> {
  if ("~standard" in given) {
    const standard = (given as StandardSchema)["~standard"];
    const validate = async (value: unknown): Promise<Validation> => {
      const result = await standard.validate(value);
      return result.issues
        ? { problem: result.issues.map(describeIssue).join("; ") }
        : { value: result.value };
    };
    return { jsonSchema: toJsonSchema(given), validate };
  }

  const schema = typeof given === "function" ? (given as () => Schema)() : given;
  if (!(AI_SDK_SCHEMA in schema)) return { jsonSchema: toJsonSchema(schema) };
  const { jsonSchema, validate: check } = schema as unknown as AiSdkSchema;
  const validate = async (value: unknown): Promise<Validation> => {
    const result = await check!(value);
    return result.success ? { value: result.value } : { problem: String(result.error?.message) };
  };
  return { jsonSchema: toJsonSchema(await jsonSchema), validate: check && validate };
}

function describeIssue({ message, path = [] }: Issue): string {
  const keys = path.map((step) => String(typeof step === "object" ? step.key : step));
  return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
}
