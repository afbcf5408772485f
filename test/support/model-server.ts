/** A model provider on loopback. It speaks the real protocols, and is as strict about history. */
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { anthropic } from "./model-protocols/anthropic.js";
import { google } from "./model-protocols/google.js";
import { historyProblem, linesOf } from "./model-protocols/history.js";
import { chat } from "./model-protocols/openai-chat.js";
import { responses } from "./model-protocols/openai-responses.js";
import { until } from "./wire.js";

export const API_KEY = "sk-test-0123456789abcdef";

const PROTOCOLS = [chat, responses, anthropic, google];
const USAGE = { input: 10, output: 5, cached: 0 };

/**
 * Each request takes the next reply of the script, or else what `otherwise(request)` returns.
 * A reply is a text, or an object with any of these:
 *
 * - `text`, `reasoning`, `calls` (each `{ name, args, id }`), `refuses`, and `usage` (or `null`)
 * - `status`, `error` and `headers`, to turn the request down
 * - `then`, for what happens in place of a proper ending: "end" closes the response, "reset" breaks
 *   the connection, "error" reports `error` in the stream, and "hold" waits for `request.release()`
 */
export async function modelServer() {
  const script = [];
  const requests = [];
  const problems = [];
  let callCount = 0;

  const server = createServer(async (incoming, response) => {
    const { url, headers } = incoming;
    const body = await json(incoming).catch(() => undefined);
    if (!body) return;
    const request = { url, headers, body, time: performance.now(), wasCut: false };
    response.on("close", () => (request.wasCut = !response.writableEnded));
    if (url.endsWith("/embeddings")) return embed(request, response);

    const protocol = PROTOCOLS.find(({ path }) => path.test(url));
    const read = protocol.read(body, url);
    const problem = historyProblem(read.parts) ?? read.problem;
    if (problem) problems.push(problem);
    requests.push(Object.assign(request, read, { lines: linesOf(read.parts) }));
    const reply = filledIn(problem ? { status: 400, error: problem } : nextReply(request));

    if (reply.status) sendError(response, reply);
    else if (read.isStream) await sendStream(protocol, reply, request, response);
    else await sendWhole(protocol.whole(reply), reply, request, response);
  });

  function nextReply(request) {
    return script.shift() ?? model.otherwise(request);
  }

  function filledIn(given) {
    const reply = typeof given === "string" ? { text: given } : given;
    const calls = (reply.calls ?? []).map(({ name, args = {}, id = `call_${++callCount}` }) => {
      return { id, name, json: typeof args === "string" ? args : JSON.stringify(args) };
    });
    const usage = reply.usage === null ? undefined : { ...USAGE, ...reply.usage };
    return { ...reply, calls, usage };
  }

  /** The embedding of a text is its length. */
  function embed(request, response) {
    requests.push(request);
    const { input } = request.body;
    const data = input.map((text, index) => ({ index, embedding: [text.length] }));
    const whole = { data, usage: { prompt_tokens: input.length } };
    return sendWhole(whole, nextReply(request), request, response);
  }

  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
    expect(problems).toEqual([]);
  });

  const url = `http://127.0.0.1:${server.address().port}`;
  const model = {
    url,
    requests,
    env: environmentFor(url),
    otherwise: (_request) => "OK.",
    script: (...replies) => void script.push(...replies),
    received: (count = 1) => until(() => requests[count - 1]),
    get last() {
      return requests.at(-1);
    },
  };
  return model;
}

/** Points every provider at the mock, so that no test can reach a real one. */
function environmentFor(url) {
  const prefixes = "OPENAI ANTHROPIC GOOGLE_GENERATIVE_AI OLLAMA LLAMACPP VLLM OPENAI_COMPATIBLE";
  const variables = prefixes.split(" ").flatMap((prefix) => [
    [`${prefix}_BASE_URL`, `${url}/v1`],
    [`${prefix}_API_KEY`, API_KEY],
  ]);
  return Object.fromEntries(variables);
}

function sendError(response, { status, error = "It failed.", headers }) {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  const detail = { type: "api_error", message: error, code: status, status: "FAILED" };
  response.end(JSON.stringify({ type: "error", error: detail }));
}

async function sendWhole(whole, { then }, request, response) {
  if (then === "hold") await released(request);
  const text = JSON.stringify(whole);
  response.writeHead(200, { "content-type": "application/json" });
  if (then === "reset") response.write(text.slice(0, 20), () => response.destroy());
  else response.end(text);
}

async function sendStream(protocol, reply, request, response) {
  const { content, ending } = protocol.events(reply);
  const encode = (events) => events.map(toServerSentEvent).join("");
  response.writeHead(200, { "content-type": "text/event-stream" });
  const written = new Promise((resolve) => response.write(encode(content), resolve));
  switch (reply.then) {
    case "end":
      return response.end();
    case "reset":
      return written.then(() => response.destroy());
    case "error":
      return response.end(encode([protocol.streamError(reply.error ?? "Overloaded")]));
    case "hold":
      await released(request);
  }
  response.end(encode(ending));
}

function released(request) {
  return new Promise((resolve) => (request.release = resolve));
}

function toServerSentEvent(event) {
  const name = event.type ? `event: ${event.type}\n` : "";
  return `${name}data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`;
}
