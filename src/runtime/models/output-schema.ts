/** Asks for a reply that matches a schema, in the form that providers' strict modes take. */
import { isRecord } from "../../protocol/json.js";
import type { ModelOptions } from "../../protocol/models.js";
import type { Schema } from "../../sdk/tool.js";
import { readSchema } from "./schemas.js";

/**
 * Strict modes want every object closed. OpenAI's also refuses optional properties and maps, so it
 * is turned off for a schema that has them.
 */
export async function withOutputSchema(
  options: ModelOptions,
  given: Schema,
): Promise<ModelOptions> {
  const { jsonSchema } = await readSchema(given);
  let strictJsonSchema = true;
  const close = (_key: string, node: unknown): unknown => {
    if (!isRecord(node) || node.type !== "object") return node;
    const { properties, required = [], additionalProperties = !properties } = node;
    const hasOptional = Object.keys(properties ?? {}).length > (required as string[]).length;
    if (hasOptional || additionalProperties !== false) strictJsonSchema = false;
    return { ...node, additionalProperties };
  };
  const schema = JSON.parse(JSON.stringify(jsonSchema), close) as typeof jsonSchema;

  const openai = { strictJsonSchema, ...options.providerOptions?.openai };
  const providerOptions = { ...options.providerOptions, openai };
  return { ...options, responseFormat: { type: "json", schema }, providerOptions };
}
