/** Serves the AI SDK's `useChat`. Of the messages that it sends, only the last is read. */
import { z } from "zod";
import type { Address } from "../../engine/conversations.js";
import type { Engine } from "../../engine/engine.js";
import { userMessageId } from "../../engine/log/ids.js";
import type { Question } from "../../engine/log/records.js";
import { Refusal } from "../../engine/refusal.js";
import { MAIN_BRANCH } from "../../engine/sessions.js";
import { validate } from "../body.js";
import type { RouteRequest } from "../routes/route.js";
import { id, optional } from "../schemas.js";
import { AiSdkView, isApproval, receiptFor, toolCallIdOf } from "./ai-sdk-view.js";
import { type Answer, Exchange, clientTools, nothingNew } from "./exchange.js";

/** Marks the forks made here. A chat knows nothing of branches, so it goes on in the newest. */
const FORK_TAG = "ai-sdk";

const text = optional(z.string());
const part = z.object({
  type: z.string(),
  text,
  url: text,
  filename: text,
  toolCallId: text,
  state: text,
  providerExecuted: optional(z.boolean()),
  output: z.unknown().optional(),
  errorText: text,
  approval: optional(z.object({ id: z.string(), approved: optional(z.boolean()), reason: text })),
});
const uiMessage = z.object({ id, role: z.string(), parts: z.array(part) });

export const aiSdkRequest = z.object({
  id,
  messages: z.array(z.unknown()).min(1),
  trigger: optional(z.enum(["submit-message", "regenerate-message"])),
  messageId: text,
  tools: clientTools,
});
export const resumeQuery = z.object({ ended: z.stringbool().default(false) });

type ChatRequest = RouteRequest<unknown, z.infer<typeof aiSdkRequest>>;
type UiMessage = z.infer<typeof uiMessage>;

export async function serveAiSdk(request: ChatRequest): Promise<void> {
  const { body, outgoing } = request;
  const last = validate(uiMessage, body.messages.at(-1), "last message");
  const exchange = new Exchange(request, await chatAddress(request, body.id));
  outgoing.setHeader("x-vercel-ai-ui-message-stream", "v1");
  if (last.role === "user") await takeMessage(request, exchange, last);
  else await takeAnswers(request, exchange, last);
}

export async function resumeAiSdk(
  request: RouteRequest<z.infer<typeof resumeQuery>>,
): Promise<void> {
  const { engine, query, outgoing } = request;
  const address = await chatAddress(request, request.id);
  const run = await engine.conversations.trace(address).catch(unlessNoSession);
  if (!run || !(run.isPending || query.ended)) return void outgoing.writeHead(204).end();
  outgoing.setHeader("x-vercel-ai-ui-message-stream", "v1");
  await new Exchange(request, address).stream(new AiSdkView(run.runId, address.branchId), run);
}

async function takeMessage(
  { engine, body }: ChatRequest,
  exchange: Exchange,
  { id, parts }: UiMessage,
): Promise<void> {
  const { address } = exchange;
  const isRetaken = body.trigger === "regenerate-message" || body.messageId === id;
  if (isRetaken) address.branchId = await forkBefore(engine, address, id);
  const { sequenceNumber: after } = await exchange.readState();

  const earlierId = await engine.conversations.runOfInput(address, id);
  const earlier = earlierId ? await engine.conversations.trace(address, earlierId) : undefined;
  if (earlierId && !earlier) throw nothingNew();
  const texts = parts.flatMap((each) => (each.type === "text" ? (each.text ?? []) : []));
  const files = parts
    .filter(({ type }) => type === "file")
    .map(({ filename, url = "" }) => ({ name: filename, url }));
  const message = { id, text: texts.join("\n\n"), files, tools: body.tools };
  const run = earlier ?? { runId: await exchange.submit(message), inputId: id, after };
  await exchange.stream(new AiSdkView(run.runId, address.branchId), run);
}

async function takeAnswers(
  { engine }: ChatRequest,
  exchange: Exchange,
  { id, parts }: UiMessage,
): Promise<void> {
  const { address } = exchange;
  const run = await engine.conversations.trace(address, id);
  const partsByCall = new Map(parts.map((each) => [each.toolCallId, each]));
  const answers = (run?.questions ?? []).flatMap((question) =>
    answerIn(partsByCall.get(toolCallIdOf(question.event)), question),
  );
  if (!run || answers.length === 0) throw nothingNew();
  const results = await exchange.answer(answers);
  const receipts = answers.flatMap((answer, index) => receiptFor(answer, results[index]!));
  await exchange.stream(new AiSdkView(run.runId, address.branchId, receipts), run, answers);
}

function answerIn(toolPart: z.infer<typeof part> | undefined, question: Question): Answer[] {
  if (!toolPart) return [];
  const { state, approval, providerExecuted, output, errorText = "The tool failed." } = toolPart;
  if (isApproval(question.event)) {
    if (state !== "approval-responded" || approval?.id !== question.id) return [];
    return [{ question, approved: approval.approved, reason: approval.reason }];
  }
  if (providerExecuted) return [];
  if (state === "output-error") return [{ question, error: errorText }];
  return state === "output-available" ? [{ question, output }] : [];
}

async function chatAddress({ engine, address }: RouteRequest, sessionId: string): Promise<Address> {
  const branches = await engine.branching.list({ ...address, sessionId }).catch(unlessNoSession);
  const fork = branches?.findLast(({ tags }) => tags?.includes(FORK_TAG));
  return { ...address, sessionId, branchId: fork?.id ?? MAIN_BRANCH };
}

/** Resolves with the branch to go on in. A message that never arrived needs no fork. */
async function forkBefore(engine: Engine, address: Address, inputId: string): Promise<string> {
  const { conversations, branching } = engine;
  await conversations.prepare(address, {});
  // A fork inherits messages, but not their inputs' ids.
  for (let branchId: string | null | undefined = address.branchId; branchId;) {
    const source: Address = { ...address, branchId };
    const runId = await conversations.runOfInput(source, inputId);
    if (runId) {
      const request = { beforeMessageId: userMessageId(runId, 0), tags: [FORK_TAG] };
      return (await branching.fork(address, request)).id;
    }
    branchId = (await branching.get(source)).forkedFrom;
  }
  return address.branchId;
}

/** A chat has an id before it has a session. */
function unlessNoSession(error: unknown): undefined {
  if (error instanceof Refusal && error.code === "SessionNotFound") return undefined;
  throw error;
}
