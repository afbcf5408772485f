/** Effects come from an agent's code, so each is checked at the door. */
import { z } from "zod";
import { eventTypeProblem } from "../../protocol/contract.js";
import type { Call, Output } from "../../protocol/effects.js";
import { type JsonObject, type PatchOperation, isRecord } from "../../protocol/json.js";
import type { Prompt } from "../../protocol/models.js";
import type { Statement } from "../../protocol/sql.js";
import { sandboxCallSchemas } from "../sandboxes/schemas.js";
import { MAX_FILE_BYTES } from "./files.js";

const MAX_WAIT_MS = 365 * 86_400_000;
const LATEST_TIME = Date.UTC(3000, 0);
/** A question is copied between nodes, by code that runs out of stack on a value deep enough. */
const MAX_DEPTH = 100;

function isWithin(depth: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return true;
  return depth > 0 && Object.values(value).every((member) => isWithin(depth - 1, member));
}

const id = z.string().min(1).max(256);
const eventType = z.string().refine((type) => eventTypeProblem(type) === undefined);
const record = z.custom<JsonObject>(isRecord, "must be an object");
const timeoutMs = z.number().positive().max(MAX_WAIT_MS).optional();
const action = {
  name: id,
  arguments: record
    .refine((value) => isWithin(MAX_DEPTH, value), `may be nested ${MAX_DEPTH} levels deep at most`)
    .optional(),
  description: z.string().optional(),
  callId: id.optional(),
  timeoutMs,
};

/** The provider checks the rest. Unknown members, such as `headers`, are dropped. */
const prompt = z.array(
  z.looseObject({ role: z.string(), content: z.union([z.string(), z.array(record)]) }),
) as unknown as z.ZodType<Prompt>;
const optionalAny = z.any().optional();
const sampling = z.object({
  maxOutputTokens: z.int().positive().optional(),
  temperature: z.number().optional(),
  topP: z.number().optional(),
  topK: z.number().optional(),
  presencePenalty: z.number().optional(),
  frequencyPenalty: z.number().optional(),
  seed: z.int().optional(),
  stopSequences: z.array(z.string()).optional(),
  reasoning: optionalAny,
  responseFormat: optionalAny,
  tools: optionalAny,
  toolChoice: optionalAny,
  providerOptions: optionalAny,
});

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
  z
    .object({
      kind: z.literal("tool.result"),
      callId: id,
      result: z.unknown().default(null),
      status: z.enum(["content", "error", "denied", "cancelled"]).optional(),
    })
    .refine(
      ({ status, result }) =>
        status !== "content" || (Array.isArray(result) && result.every(isRecord)),
    ),
  z.object({ kind: z.literal("model.close"), stream: id }),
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
  z.object({
    kind: z.enum(["model.generate", "model.stream"]),
    alias: id,
    options: sampling.extend({ prompt }),
  }),
  z.object({ kind: z.literal("model.read"), stream: id }),
  z.object({ kind: z.literal("model.embed"), alias: id, values: z.array(z.string()) }),
  z.object({
    kind: z.literal("reply.step"),
    alias: id,
    replyId: id,
    step: z.int().positive(),
    preamble: prompt,
    messages: prompt.optional(),
    options: sampling,
    checkArguments: z.array(z.string()),
    compaction: z.object({ maxTokens: z.number().min(100), model: id }).optional(),
  }),
  z.object({ kind: z.literal("mcp.list"), server: id }),
  z.object({ kind: z.literal("mcp.call"), server: id, name: id, arguments: record }),
  ...sandboxCallSchemas,
  z.object({ kind: z.literal("part"), data: z.string() }),
  z.object({
    kind: z.literal("file.read"),
    contentId: id,
    offset: z.int().min(0).max(MAX_FILE_BYTES),
  }),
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

const compiledOutput = z.compile(outputSchema);
const compiledCall = z.compile(callSchema);

export function parseOutput(effect: unknown): Output {
  return parse(compiledOutput, effect);
}

export function parseCall(effect: unknown): Call {
  return parse(compiledCall, effect);
}

function parse<Effect>(schema: z.ZodType<Effect>, effect: unknown): Effect {
  const { data, error } = schema.safeParse(effect);
  if (!error) return data;
  const kind = isRecord(effect) && typeof effect.kind === "string" ? effect.kind : "effect";
  const problems = error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`);
  throw new TypeError(`Invalid ${kind}. ${problems.join("; ")}`);
}
