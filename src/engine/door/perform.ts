/** Sends each kind of call to the part of the engine that carries it out. */
import { describeRequest, isSafeToResend, isWrite, outcomeUnknown } from "../../effects/fetch.js";
import type { Call, FetchCall } from "../../protocol/effects.js";
import { type Outcome, namedError } from "../../protocol/errors.js";
import { runSql } from "../cubbies/run-sql.js";
import { readMessages } from "../log/history.js";
import { callTool, listTools } from "../models/mcp-calls.js";
import { ModelCaller } from "../models/model-call.js";
import { replyStep } from "../models/reply-step.js";
import { describeCall } from "../sandboxes/workspace.js";
import { isSandboxCall } from "../sandboxes/workspaces.js";
import type { Fetches } from "./fetches.js";
import type { OpenResponses } from "./open-responses.js";
import type { Performance } from "./performance.js";

const QUOTED_CHARS = 120;

const MAY_ONLY_READ = new Set<Call["kind"]>([
  "history",
  "fetch.read",
  "sql",
  "model.generate",
  "model.embed",
  "model.stream",
  "model.read",
  "mcp.list",
  "file.read",
  "part",
]);

/** A replay makes these again, which keeps large content out of the journal. */
const MOVES_CONTENT = new Set<Call["kind"]>(["file.read", "sandbox.content", "part"]);

/** Work in flight; an outcome that is known at once; or nothing, for a question that now waits. */
export type Performed = Promise<unknown> | Outcome | undefined;

export function perform(
  call: Call,
  performance: Performance,
  { fetches, models }: OpenResponses,
): Performed {
  const { instance, key } = performance;
  const { log, questions, reviews, files, schedules } = instance.branch;

  /** For a change to the log, which is committed together with its result. */
  const write = (change: () => Outcome | undefined): Outcome | undefined => {
    performance.checkWrite();
    const outcome = change();
    performance.noteWrite();
    return outcome;
  };

  if (isSandboxCall(call)) return instance.branch.workspaces.perform(call, performance);
  // A replay must tell a read that was in flight from one that a cache answered the first time.
  if (call.kind === "fetch" ? !isWrite(call) : MAY_ONLY_READ.has(call.kind))
    performance.noteStart();
  switch (call.kind) {
    case "history": {
      const view = { reader: log.reader, end: performance.rewound?.position ?? log.head.position };
      return log.flushed().then(() => readMessages(view, call));
    }
    case "fetch":
      return performFetch(call, performance, fetches);
    case "fetch.read":
      return fetches.read(instance, call.response, performance.signal);
    case "sql":
      return runSql(instance.branch, instance.deployment.manifest, call, performance);
    case "model.generate":
      return new ModelCaller(performance, call.alias).generate(call.options);
    case "model.embed":
      return new ModelCaller(performance, call.alias).embed(call.values);
    case "model.stream":
      return models.open(performance, call.alias, call.options);
    case "model.read":
      return models.read(call.stream);
    case "reply.step":
      if (!performance.turn)
        throw namedError("InvalidStateError", "ctx.reply works only during a turn.");
      performance.checkWrite();
      performance.noteWrite();
      return replyStep(call, performance);
    case "mcp.list":
      return listTools(call.server, performance);
    case "mcp.call":
      return callTool(call, performance);
    case "part":
      instance.heldParts.add(key, call.data);
      return { value: key };
    case "file.read":
      return files.readPart(call.contentId, call.offset);
    case "file.write":
      return write(() => ({ value: files.writeFromAgent(call) }));
    case "schedule":
      return write(() => ({ value: schedules.set(instance.agentId, call) }));
    case "unschedule":
      return write(() => ({ value: schedules.remove(instance.agentId, call.key) }));
    case "review":
      return write(() => ({ value: reviews.open(instance.agentId, call) }));
    default:
      if (performance.turn) return write(() => questions.ask(key, call));
      throw namedError("InvalidStateError", "A question can be asked only during a turn.");
  }
}

export function hasJournalledResult(call: Call): boolean {
  return !MOVES_CONTENT.has(call.kind);
}

/** Whether losing its result would cost money or leave doubt, so that it is committed at once. */
export function isCostly(call: Call): boolean {
  if (call.kind === "fetch") return isWrite(call);
  return ["model.generate", "model.embed", "mcp.call", "sandbox.exec"].includes(call.kind);
}

/** What a call does if it writes, to name it by when a replay disagrees. */
export function labelOf(call: Call): string {
  switch (call.kind) {
    case "fetch":
      return `requested ${describeRequest(call)}`;
    case "sql":
      return `executed "${call.statements[0]?.sql.slice(0, QUOTED_CHARS)}" on ${call.alias}`;
    case "clarification":
      return `asked "${call.question.slice(0, QUOTED_CHARS)}"`;
    case "clientTool":
      return `called the client tool ${call.name}`;
    case "permission":
    case "review":
      return `asked for ${call.kind} of ${call.name}`;
    case "reply.step":
      return `called the model ${call.alias} for step ${call.step} of a reply`;
    case "mcp.call":
      return `called ${call.name} on the MCP server ${call.server}`;
    case "sandbox.write":
    case "sandbox.remove":
    case "sandbox.restore":
    case "sandbox.exec":
      return `asked the sandbox ${call.name} to ${describeCall(call).slice(0, QUOTED_CHARS)}`;
    case "file.write":
      return `stored the file ${call.name}`;
    case "schedule":
    case "unschedule":
      return `called ${call.kind} for "${call.key}"`;
    default:
      return `asked for ${call.kind}`;
  }
}

async function performFetch(
  call: FetchCall,
  performance: Performance,
  fetches: Fetches,
): Promise<unknown> {
  const { instance, key, signal, wasCut } = performance;
  if (wasCut && !isSafeToResend(call)) {
    throw outcomeUnknown(call, "the server stopped before the response came");
  }
  if (isWrite(call)) {
    performance.checkWrite();
    performance.noteWrite();
  }
  // Even a read tells the outside what the turn has done, so it waits for the commit too.
  await instance.branch.log.flushed();
  return fetches.open(instance, key, call, signal);
}
