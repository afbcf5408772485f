/** Effects come from an agent's code, so each is checked at the door. */
import { z } from "zod";
import { eventTypeProblem } from "../../protocol/contract.js";
import type { Call, Output } from "../../protocol/effects.js";
import { type JsonObject, type PatchOperation, isRecord } from "../../protocol/json.js";
import type { Statement } from "../../protocol/sql.js";

const MAX_WAIT_MS = 365 * 86_400_000;
const LATEST_TIME = Date.UTC(3000, 0);

const id = z.string().min(1).max(256);
const eventType = z.string().refine((type) => eventTypeProblem(type) === undefined);
const record = z.custom<JsonObject>(isRecord, "must be an object");
const timeoutMs = z.number().positive().max(MAX_WAIT_MS).optional();
const action = {
  name: id,
  arguments: record.optional(),
  description: z.string().optional(),
  timeoutMs,
};

const outputSchema: z.ZodType<Output> = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("message.start"),
    messageId: id,
    role: z.enum(["assistant", "system", "user", "tool"]),
  }),
  z.object({ kind: z.literal("message.text"), messageId: id, text: z.string() }),
  z.object({ kind: z.literal("message.attach"), messageId: id, contentId: id }),
  z.object({ kind: z.literal("message.end"), messageId: id, stopped: z.boolean().optional() }),
  z.object({ kind: z.enum(["emit", "publish"]), type: eventType, payload: z.unknown().optional() }),
  z.object({
    kind: z.literal("state.open"),
    version: z.int(),
    shared: z.array(z.string()),
    data: record.optional(),
  }),
  // Applying a patch checks its operations.
  z.object({ kind: z.literal("state.patch"), patch: z.custom<PatchOperation[]>(Array.isArray) }),
  z.object({ kind: z.literal("listen"), types: z.array(eventType) }),
  z.object({ kind: z.literal("close"), failed: z.boolean().optional() }),
]);

const callSchema: z.ZodType<Call> = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("fetch"),
    url: z.string().refine((url) => URL.canParse(url)),
    method: id,
    headers: z.array(z.tuple([z.string(), z.string()])),
    body: z.string().optional(),
    redirect: z.enum(["follow", "manual", "error"]),
  }),
  z.object({ kind: z.literal("fetch.read"), response: id }),
  z.object({
    kind: z.literal("history"),
    limit: z.int().min(1).max(1000).optional(),
    before: id.optional(),
  }),
  z.object({
    kind: z.literal("sql"),
    alias: id,
    // The SQL host checks the values as it binds them.
    statements: z.array(
      z.object({ sql: z.string(), params: z.custom<Statement["params"]>().optional() }),
    ),
    wantsRows: z.boolean().default(true),
  }),
  z.object({ kind: z.literal("file.read"), contentId: id }),
  z.object({
    kind: z.literal("file.write"),
    name: id,
    data: z.string(),
    contentType: id.optional(),
  }),
  z.object({
    kind: z.literal("schedule"),
    key: id,
    in: z.number().min(0).max(LATEST_TIME).optional(),
    at: z.number().min(0).max(LATEST_TIME).optional(),
    cron: id.optional(),
    timeZone: id.optional(),
    payload: z.unknown().optional(),
  }),
  z.object({ kind: z.literal("unschedule"), key: id }),
  z.object({ kind: z.literal("permission"), ...action }),
  z.object({ kind: z.literal("clientTool"), ...action }),
  z.object({ kind: z.literal("review"), role: id, ...action }),
  z.object({
    kind: z.literal("clarification"),
    question: z.string().min(1),
    options: z.array(z.string()).optional(),
    timeoutMs,
  }),
  z.object({
    kind: z.literal("continuation"),
    currentIteration: z.number(),
    maxIterations: z.number(),
    timeoutMs,
  }),
]);

export function parseOutput(effect: unknown): Output {
  return parse(outputSchema, effect);
}

export function parseCall(effect: unknown): Call {
  return parse(callSchema, effect);
}

function parse<Effect>(schema: z.ZodType<Effect>, effect: unknown): Effect {
  const { data, error } = schema.safeParse(effect);
  if (!error) return data;
  const kind = isRecord(effect) && typeof effect.kind === "string" ? effect.kind : "effect";
  const problems = error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`);
  throw new TypeError(`Invalid ${kind}. ${problems.join("; ")}`);
}
