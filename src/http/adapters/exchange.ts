/** One request to an adapter: what it may do to the conversation, and the stream that answers it. */
import { z } from "zod";
import type { Address } from "../../engine/conversations.js";
import type { Question } from "../../engine/log/records.js";
import type { RunTrace } from "../../engine/log/trace.js";
import type { RequestResponse, RespondResult } from "../../protocol/inputs.js";
import type { SharedState } from "../../protocol/resources.js";
import { whenClosed } from "../access/connections.js";
import { validate } from "../body.js";
import { HttpError } from "../problem.js";
import type { RouteRequest } from "../routes/route.js";
import * as schemas from "../schemas.js";
import { sseTransport, subscribeUntilClosed } from "../sse.js";
import { RunTransport } from "./run-transport.js";
import { type View, asText } from "./view.js";

export const clientTools = schemas.optional(
  z.array(
    z.object({
      name: z.string(),
      description: z.string().default(""),
      parameters: schemas.optional(schemas.object),
    }),
  ),
);

type RunStart = Pick<RunTrace, "runId" | "inputId" | "after">;

export interface NewMessage {
  id: string;
  text: string;
  files: { name?: string; url: string }[];
  tools: z.infer<typeof clientTools>;
  context?: { description: string; value: string }[];
}

export interface Answer {
  question: Question;
  approved?: boolean;
  reason?: string;
  output?: unknown;
  error?: string;
}

export class Exchange {
  /** It counts as a stream from now, so that a request with no room for one changes nothing. */
  constructor(
    private readonly request: RouteRequest,
    readonly address: Address,
  ) {
    whenClosed(request.outgoing, request.quotas.takeStream(address.principal));
  }

  /** Creates the session if it is new. */
  async readState(): Promise<SharedState> {
    const { conversations } = this.request.engine;
    await conversations.prepare(this.address, {});
    return JSON.parse(await conversations.sharedState(this.address)) as SharedState;
  }

  /** Resolves with the id of its run. */
  async submit({ id, text, files, tools = [], context }: NewMessage): Promise<string> {
    const { conversations, contents } = this.request.engine;
    const offered = tools.map(({ parameters, ...tool }) => ({
      ...tool,
      parametersSchema: parameters,
    }));
    const clientToolInput = { clientToolHarnesses: [{ name: "app", tools: offered }], context };
    const sent = {
      text,
      inputId: id,
      responderId: id,
      runConfig: { clientToolInput },
      // Placeholders for the ids, so that nothing is stored for a message that is not valid.
      attachments: files.map(() => "file"),
    };
    const input = validate(schemas.textInput, sent, "message");
    const attachments: string[] = [];
    for (const { name, type, bytes } of await Promise.all(files.map(decode))) {
      attachments.push((await contents.upload(this.address, name, type, bytes)).contentId);
    }
    return (await conversations.submit(this.address, { ...input, attachments })).runtimeRunId;
  }

  answer(answers: Answer[]): Promise<RespondResult[]> {
    const { conversations } = this.request.engine;
    const responses = answers.map(toResponse);
    return Promise.all(responses.map((each) => conversations.respond(this.address, each)));
  }

  /** Streams the run's events that follow `after`, less what led up to these answers. */
  stream(view: View, run: RunStart, answers: Answer[] = []): Promise<void> {
    const { request, address } = this;
    const { host, "x-forwarded-proto": scheme } = request.incoming.headers;
    const origin = `${scheme === "https" ? "https" : "http"}://${host}`;
    const transport = new RunTransport(sseTransport(request.outgoing), view, {
      agentId: address.agentId,
      runId: run.runId,
      answered: answers.map(({ question }) => question),
      linkTo: (contentId) => origin + request.engine.contents.link(address, contentId).url,
    });
    // These clients have no id. The message's serves, so its tool calls find each later stream.
    const query = { after: run.after, responderId: run.inputId ?? run.runId, tools: "*" };
    return subscribeUntilClosed({ ...request, address, query }, transport);
  }
}

export function nothingNew(): HttpError {
  const message = "There is nothing new here. End messages with a user's message, or an answer.";
  return new HttpError(400, "InvalidInput", message);
}

/** Only `data:` URLs are read: the server fetches nothing on a client's word. */
async function decode({
  name = "upload",
  url,
}: NewMessage["files"][number]): Promise<{ name: string; type: string; bytes: Uint8Array }> {
  const response = url.startsWith("data:") ? await fetch(url).catch(() => undefined) : undefined;
  if (!response) {
    const message = "A file must be sent inline, in base64. The server does not fetch URLs.";
    throw new HttpError(400, "InvalidInput", message);
  }
  const blob = await response.blob();
  return { name, type: blob.type, bytes: new Uint8Array(await blob.arrayBuffer()) };
}

function toResponse({
  question,
  approved = false,
  reason,
  output,
  error,
}: Answer): RequestResponse {
  const { id, event } = question;
  switch (event.type) {
    case "PERMISSION_REQUEST":
      return { type: "PERMISSION_RESPONSE", permissionId: id, approved, reason };
    case "CONTINUATION_REQUEST":
      return { type: "CONTINUATION_RESPONSE", continuationId: id, approved };
    case "CLARIFICATION_REQUEST":
      return { type: "CLARIFICATION_RESPONSE", requestId: id, answer: asText(output ?? "") };
    case "CLIENT_TOOL_INVOKE_REQUEST":
      return {
        type: "CLIENT_TOOL_INVOKE_RESPONSE",
        requestId: id,
        success: error === undefined,
        errorMessage: error,
        content: [
          typeof output === "string"
            ? { type: "text", text: output }
            : { type: "json", value: output ?? null },
        ],
      };
  }
}
