/** The schemas that an agent declares for its events. */
import { setFlagsFromString } from "node:v8";
import { z } from "zod";
import type { AgentManifest } from "../../protocol/manifest.js";
import { Refusal } from "../refusal.js";

const SHOWN_ISSUES = 3;

export class PayloadSchemas {
  readonly #schemas = new Map<string, z.ZodType>();

  constructor({ events }: AgentManifest) {
    for (const [type, { schema }] of Object.entries(events)) {
      if (!schema) continue;
      // An author's patterns run in the server, where one that backtracks would stall everyone.
      setFlagsFromString("--enable-experimental-regexp-engine-on-excessive-backtracks");
      this.#schemas.set(type, z.fromJSONSchema(schema));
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
    const issues = result.error.issues
      .slice(0, SHOWN_ISSUES)
      .map(({ path, message }) => `${["payload", ...path].join(".")}: ${message}`);
    throw new Refusal(
      "InvalidInput",
      `The "${type}" event does not match its schema. ${issues.join("; ")}.`,
    );
  }
}
