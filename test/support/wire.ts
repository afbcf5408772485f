/** Speaks the protocol with plain `fetch` and `ws`, as a client that is not ours would. */
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { WebSocket } from "ws";

const PATIENCE_MS = 60_000;

/** Resolves with the first truthy result of `read`. */
export async function until(read, describeWait = () => String(read)) {
  const deadline = performance.now() + PATIENCE_MS;
  for (let pause = 2; performance.now() < deadline; pause = Math.min(pause * 1.5, 50)) {
    const value = await read();
    if (value) return value;
    await sleep(pause);
  }
  throw new Error(`Gave up waiting for ${describeWait()}`);
}

export const ofType = (events, type) => events.filter((event) => event.type === type);
export const typesOf = (events) => events.map(({ type }) => type);

/** The transcript, folded from the two events that every client reads. */
export function messagesOf(events) {
  return ofType(events, "MESSAGE_STARTED").map(({ messageId, role }) => {
    const own = events.filter((event) => event.messageId === messageId);
    const parts = ofType(own, "CONTENT_ADDED").map(({ content }) => content.text);
    const { status } = ofType(own, "MESSAGE_COMPLETED")[0] ?? { status: "open" };
    return { id: messageId, role, text: parts.join(""), status };
  });
}

/** A string body is sent as it is. */
export async function request(url, method = "GET", sent?, headers?) {
  const body = typeof sent === "string" ? sent : JSON.stringify(sent);
  const response = await fetch(url, { method, body, headers });
  const text = await response.text();
  return { status: response.status, headers: response.headers, body: text && JSON.parse(text) };
}

/** One agent on one branch. `server.url` is read at each call, so it may change at a restart. */
export function conversation(
  server,
  { agentId = "agent", sessionId = "s", branchId = "main", headers = {} } = {},
) {
  const branchPath = `/sessions/${encodeURIComponent(sessionId)}/branches/${branchId}`;
  const url = (route) => `${server.url}/agents/${agentId}${branchPath}/${route}`;
  const get = async (route) => (await request(url(route), "GET", undefined, headers)).body;
  const post = (route, body) => request(url(route), "POST", body, headers);
  const history = async (query = "") =>
    (await request(`${server.url}${branchPath}/events${query}`, "GET", undefined, headers)).body;

  /** Takes text or a whole input. Resolves with the id of its run. */
  async function send(input) {
    const answer = await post("inputs", typeof input === "string" ? { text: input } : input);
    expect(answer).toMatchObject({ status: 202 });
    return answer.body.runtimeRunId;
  }

  /** The first logged event of this type that matches. */
  function logged(type, matches = (_event) => true) {
    let events = [];
    return until(
      async () => ofType((events = await history()), type).find(matches),
      () => `${type}. The log ends with ${JSON.stringify(events.slice(-4)).slice(0, 2000)}`,
    );
  }

  /** What a run did, once it has ended. */
  async function ended(runId) {
    const isOwn = ({ runtimeRunId }) => runtimeRunId === runId;
    const end = await logged("BRANCH_RUN_COMPLETED", isOwn);
    const all = await history(`?before=${end.sequenceNumber + 1}`);
    const events = all.slice(all.findIndex(isOwn));
    const messages = messagesOf(events).filter(({ role }) => role !== "user");
    const failure = end.errorType && `${end.errorType}: ${end.errorMessage}`;
    return {
      runId,
      events,
      messages,
      said: messages.map(({ text }) => text),
      emitted: events.filter((event) => "from" in event).map(({ payload }) => payload),
      outcome: failure ?? (end.cancelled ? "cancelled" : "completed"),
    };
  }

  /** What a run did, which must have been to complete. */
  async function completed(runId) {
    const run = await ended(runId);
    expect(run.outcome).toBe("completed");
    return run;
  }

  return {
    ...{ sessionId, url, get, post, history, send, logged, ended, completed },
    attempt: async (input) => ended(await send(input)),
    turn: async (input = "go") => completed(await send(input)),
    stop: (request = {}) => post("interrupt", request),
    respond: async (response) => (await post("responses", response)).body,
    /** `transport` is "sse" or "ws". */
    listen: (transport, query = "", ownHeaders = headers) =>
      transport === "ws"
        ? openSocket(url(`ws${query}`), ownHeaders)
        : openEventStream(url(`events/live${query}`), ownHeaders),
  };
}

export function permission({ permissionId, sourceName }, approved, rest = {}) {
  return { type: "PERMISSION_RESPONSE", permissionId, sourceName, approved, ...rest };
}

export function clarification({ requestId, sourceName, question }, answer) {
  return { type: "CLARIFICATION_RESPONSE", requestId, sourceName, question, answer };
}

function liveStream() {
  const frames = [];
  const heard = (type, matches = (_frame) => true) =>
    until(
      () => ofType(frames, type).find(matches),
      () => `${type} on a stream that has had ${typesOf(frames.slice(-20))}`,
    );
  const heardEnd = (runId) =>
    heard("BRANCH_RUN_COMPLETED", ({ runtimeRunId }) => runtimeRunId === runId);
  return { frames, heard, heardEnd, isClosed: false };
}

/** `blocks` holds each frame's raw text. */
async function openEventStream(url, headers) {
  const controller = new AbortController();
  const close = () => controller.abort();
  onTestFinished(close);
  const response = await fetch(url, { headers, signal: controller.signal });
  expect(response.status).toBe(200);
  const stream = Object.assign(liveStream(), { blocks: [], headers: response.headers, close });

  async function read() {
    let rest = "";
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      const blocks = (rest + text).split("\n\n");
      rest = blocks.pop();
      for (const block of blocks) {
        stream.blocks.push(block);
        const data = block.split("\n").find((line) => line.startsWith("data:"));
        if (data) stream.frames.push(JSON.parse(data.slice("data:".length)));
      }
    }
  }
  const markClosed = () => (stream.isClosed = true);
  read().then(markClosed, markClosed);
  return stream;
}

async function openSocket(url, headers) {
  const socket = new WebSocket(url.replace("http", "ws"), { headers });
  const close = () => socket.terminate();
  const send = (frame) => socket.send(typeof frame === "string" ? frame : JSON.stringify(frame));
  const stream = Object.assign(liveStream(), { socket, send, close, closeCode: undefined });
  socket.on("message", (data) => stream.frames.push(JSON.parse(String(data))));
  socket.on("error", () => {});
  socket.on("close", (closeCode) => Object.assign(stream, { isClosed: true, closeCode }));
  await once(socket, "open");
  onTestFinished(close);
  // With several nodes a socket opens before its stream does. It is not read until then.
  socket.ping();
  await new Promise((resolve) => socket.once("pong", resolve).once("close", resolve));
  return stream;
}
