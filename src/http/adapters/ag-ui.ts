/** Serves AG-UI. Of what a client sends, only the last user message and the answers are used. */
import { z } from "zod";
import type { Question } from "../../engine/log/records.js";
import { MAIN_BRANCH } from "../../engine/sessions.js";
import { validate } from "../body.js";
import type { RouteRequest } from "../routes/route.js";
import { id, optional } from "../schemas.js";
import { AgUiView, type Message } from "./ag-ui-view.js";
import { type Answer, Exchange, type NewMessage, clientTools, nothingNew } from "./exchange.js";

const text = optional(z.string());
const message = z.looseObject({
  id,
  role: z.string(),
  toolCallId: text,
  toolCalls: optional(z.array(z.unknown())),
  error: text,
});
const resumeEntry = z.object({
  interruptId: z.string(),
  status: z.enum(["resolved", "cancelled"]),
  payload: z.unknown().optional(),
});
const contentParts = z.array(
  z.object({
    text,
    source: optional(z.object({ type: z.string(), value: z.string(), mimeType: text })),
  }),
);
const approval = z.object({ approved: z.boolean(), reason: text });

export const agUiRequest = z.object({
  threadId: id,
  runId: id,
  messages: z.array(message),
  tools: clientTools,
  context: optional(z.array(z.object({ description: z.string(), value: z.string() }))),
  resume: optional(z.array(resumeEntry)),
});

type RunInput = z.infer<typeof agUiRequest>;

export async function serveAgUi(request: RouteRequest<unknown, RunInput>): Promise<void> {
  const { body, engine } = request;
  const { conversations } = engine;
  const { threadId, runId, messages } = body;
  const address = { ...request.address, sessionId: threadId, branchId: MAIN_BRANCH };
  const exchange = new Exchange(request, address);
  const shared = await exchange.readState();

  const lastUser = messages.findLast(({ role }) => role === "user");
  const earlierId = lastUser && (await conversations.runOfInput(address, lastUser.id));
  const isNew = lastUser !== undefined && lastUser === messages.at(-1) && earlierId === undefined;
  const earlier = await conversations.trace(address, earlierId);
  const questions = earlier?.questions ?? [];
  // A new message cancels open questions itself, and spares the model a reply to the refusal.
  const resume = body.resume?.filter(({ status }) => !isNew || status === "resolved");
  const answers = answersIn({ ...body, resume }, questions);
  const abandoned = abandonedIn(body, questions);
  await exchange.answer(answers);

  if (isNew) {
    const started = await exchange.submit(toNewMessage(lastUser, body));
    const view = new AgUiView({ threadId, runId, shared, messages, fromRun: new Set() });
    return exchange.stream(view, {
      runId: started,
      inputId: lastUser.id,
      after: shared.sequenceNumber,
    });
  }
  if (!earlier) throw nothingNew();
  if (abandoned && earlier.isPending) {
    await conversations.interrupt(address, { runtimeRunId: earlier.runId });
  }
  const fromRun = writtenByRun(messages, questions);
  const view = new AgUiView({ threadId, runId, shared, messages, fromRun });
  return exchange.stream(
    view,
    earlier,
    abandoned ? [...answers, { question: abandoned }] : answers,
  );
}

function toNewMessage({ id, content }: Message, { tools, context }: RunInput): NewMessage {
  const given = typeof content === "string" ? [{ text: content }] : content;
  const parts = validate(contentParts, given, "message's content");
  const files = parts.flatMap(({ source }) => {
    if (!source) return [];
    const { type, value, mimeType = "" } = source;
    return { url: type === "data" ? `data:${mimeType};base64,${value}` : value };
  });
  return { id, text: parts.flatMap(({ text }) => text ?? []).join("\n\n"), files, tools, context };
}

function answersIn({ messages, resume = [] }: RunInput, questions: Question[]): Answer[] {
  const results = new Map(messages.map((each) => [each.toolCallId, each]));
  const entries = new Map(resume.map((entry) => [entry.interruptId, entry]));
  return questions.flatMap((question): Answer[] => {
    const { event } = question;
    if (event.type === "CLIENT_TOOL_INVOKE_REQUEST") {
      const result = results.get(event.callId);
      return result ? [{ question, output: result.content, error: result.error }] : [];
    }
    const entry = entries.get(question.id);
    if (!entry) return [];
    const isCancelled = entry.status === "cancelled";
    if (event.type === "CLARIFICATION_REQUEST") {
      return isCancelled ? [] : [{ question, output: entry.payload }];
    }
    if (isCancelled) return [{ question, approved: false }];
    return [{ question, ...validate(approval, entry.payload, "payload of an approval") }];
  });
}

/** An open-ended question cannot be refused, so to cancel one is to stop its turn. */
function abandonedIn({ resume = [] }: RunInput, questions: Question[]): Question | undefined {
  const cancelled = resume.filter(({ status }) => status === "cancelled");
  const ids = new Set(cancelled.map(({ interruptId }) => interruptId));
  return questions.findLast(
    ({ id, event }) => event.type === "CLARIFICATION_REQUEST" && ids.has(id),
  );
}

/** What follows the user's message, less the client's own tool results and their lone calls. */
function writtenByRun(messages: Message[], questions: Question[]): Set<Message> {
  const clientCalls = new Set(
    questions.flatMap(({ event }) =>
      event.type === "CLIENT_TOOL_INVOKE_REQUEST" ? event.callId : [],
    ),
  );
  const later = messages.slice(messages.findLastIndex(({ role }) => role === "user") + 1);
  return new Set(later.filter(({ id, toolCallId = id }) => !clientCalls.has(toolCallId)));
}
