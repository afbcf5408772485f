// The `models` workload: the same conversations with a mock model, directly and through the target.
import { writeFileSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { PACED_TOKENS, PACE_MS, token } from "./spec.mjs";
import { HOST, freePorts, launch, percentiles } from "./system.mjs";

const MOCK = fileURLToPath(new URL("../servers/openai-mock.mjs", import.meta.url));
const STREAM_COUNT = 200;
const MIN_SECONDS = 10;
const TURNS_PER_LONE_SESSION = 10;

/** Like a target's session, it sends the whole conversation each time. */
function directSession(baseUrl) {
  const messages = [{ role: "system", content: "Be brief." }];
  async function turn(content, onToken) {
    messages.push({ role: "user", content });
    const body = JSON.stringify({ model: "mock", stream: true, messages });
    const response = await fetch(`${baseUrl}/chat/completions`, { method: "POST", body });
    const reply = { role: "assistant", content: "" };
    let rest = "";
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      const events = (rest + text).split("\n\n");
      rest = events.pop();
      for (const event of events.filter((event) => event.startsWith("data: {"))) {
        const { delta } = JSON.parse(event.slice("data: ".length)).choices[0];
        if (delta.content) onToken(delta.content);
        reply.content += delta.content ?? "";
      }
    }
    messages.push(reply);
  }
  return { turn, close() {} };
}

/** Checks every token, and resolves with the time to the first. */
async function timedTurn(session, input, tokenCount, onToken = () => {}) {
  const start = performance.now();
  let firstMs;
  let seen = 0;
  let wrong = 0;
  await session.turn(input, (text) => {
    firstMs ??= performance.now() - start;
    if (text !== token(seen++)) wrong++;
    onToken();
  });
  if (seen === tokenCount && wrong === 0) return firstMs;
  throw new Error(`got ${seen} of ${tokenCount} tokens, ${wrong} of them misplaced`);
}

/** One turn at a time. A session's first turn wakes it, and is not counted. */
async function alone(connect, { seconds, warmup }) {
  const from = performance.now() + warmup * 1000;
  const times = [];
  for (let n = 0; performance.now() < from + seconds * 1000 || times.length === 0; n++) {
    const session = await connect(`alone-${n}`);
    await timedTurn(session, "quick", 1);
    for (let turn = 0; turn < TURNS_PER_LONE_SESSION; turn++) {
      const ms = await timedTurn(session, "quick", 1);
      if (performance.now() >= from) times.push(ms);
    }
    await session.close();
  }
  return percentiles(times);
}

/** The streams start spread over the length of one reply, so that they do not move in step. */
async function underLoad(connect, { seconds, warmup }) {
  const sessions = await Promise.all(
    Array.from({ length: STREAM_COUNT }, (_, index) => connect(`load-${index}`)),
  );
  const replyMs = PACED_TOKENS * PACE_MS;
  const windowMs = Math.max(seconds, MIN_SECONDS) * 1000;
  const from = performance.now() + replyMs + warmup * 1000;
  const isMeasuring = () => performance.now() >= from && performance.now() < from + windowMs;
  const times = [];
  let tokens = 0;
  const countToken = () => (tokens += Number(isMeasuring()));
  await Promise.all(
    sessions.map(async (session, index) => {
      await sleep((replyMs * index) / STREAM_COUNT);
      while (performance.now() < from + windowMs) {
        const counts = isMeasuring();
        const ms = await timedTurn(session, "paced", PACED_TOKENS, countToken);
        if (counts) times.push(ms);
      }
      await session.close();
    }),
  );
  return { tokensPerSec: (1000 * tokens) / windowMs, ...percentiles(times) };
}

export async function runModels(ctx) {
  const { server, workDir } = ctx;
  const [port] = await freePorts(1);
  const baseUrl = `http://${HOST}:${port}/v1`;
  const log = path.join(workDir, "mock.log");
  const mock = launch(process.execPath, [MOCK, String(port)], { cwd: workDir, log });
  writeFileSync(path.join(workDir, ".env"), `OPENAI_BASE_URL=${baseUrl}\nOPENAI_API_KEY=mock\n`);
  try {
    await mock.until(async () => (await fetch(baseUrl)).ok);
    const compare = async (measure) => [
      await measure(() => directSession(baseUrl), ctx),
      await measure((id) => server.connect(id, "models"), ctx),
    ];
    const [loneDirect, lone] = await compare(alone);
    const [loadDirect, load] = await compare(underLoad);
    return {
      tokensPerSec: load.tokensPerSec,
      directTokensPerSec: loadDirect.tokensPerSec,
      loneAddedP50Ms: lone.p50Ms - loneDirect.p50Ms,
      loneAddedP99Ms: lone.p99Ms - loneDirect.p99Ms,
      loadAddedP50Ms: load.p50Ms - loadDirect.p50Ms,
      loadAddedP99Ms: load.p99Ms - loadDirect.p99Ms,
    };
  } finally {
    await mock.stop();
  }
}
