/** The schemas that an agent declares for its events. */
import { setFlagsFromString } from "node:v8";
import { z } from "zod";
import type { AgentManifest } from "../../protocol/manifest.js";
import { Refusal } from "../refusal.js";

const SHOWN_ISSUES = 3;

// Patterns in schemas run in the server, where one that backtracks would stall everyone.
setFlagsFromString("--enable-experimental-regexp-engine-on-excessive-backtracks");

export class PayloadSchemas {
  readonly #schemas = new Map<string, z.ZodType>();

  constructor({ events }: AgentManifest) {
    for (const [type, { schema }] of Object.entries(events)) {
      if (schema) this.#schemas.set(type, compileJsonSchema(schema));
    }
  }

  has(type: string): boolean {
    return this.#schemas.has(type);
  }

  /** Returns the payload with the schema's defaults filled in. */
  check(type: string, payload: unknown): unknown {
    const result = this.#schemas.get(type)?.safeParse(payload);
    if (!result) return payload;
    if (result.success) return result.data;
    const problem = schemaProblem(result, ["payload"]);
    throw new Refusal("InvalidInput", `The "${type}" event does not match its schema. ${problem}.`);
  }
}

export function compileJsonSchema(schema: object): z.ZodType {
  return z.fromJSONSchema(schema as Parameters<typeof z.fromJSONSchema>[0]);
}

export function schemaProblem(
  { error }: z.ZodSafeParseResult<unknown>,
  root: string[],
): string | undefined {
  const issues = error?.issues.slice(0, SHOWN_ISSUES);
  return issues
    ?.map(({ path, message }) => `${[...root, ...path].join(".")}: ${message}`)
    .join("; ");
}
