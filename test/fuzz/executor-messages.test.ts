import * as fc from "fast-check";
import { expect, it, vi } from "vitest";
import { onMessage } from "../support/server.js";
import { conversation, messagesOf } from "../support/wire.js";
import { start } from "../server/fixtures.js";
import { nearly } from "./arbitraries.js";

const executor = vi.hoisted(() => ({ speak: undefined }));

// The real executor, with a way to speak for an instance as code that had taken it over could.
vi.mock("../../src/executor/process.js", async (original) => {
  const real = await original();
  const startExecutorProcess = (bundle, listener) =>
    real.startExecutorProcess(bundle, {
      ...listener,
      onMessage(message) {
        if (message[3] !== "speak") return listener.onMessage(message);
        executor.speak(([kind, ...rest]) => listener.onMessage([kind, message[1], ...rest]));
      },
    });
  return { startExecutorProcess };
});

const AGENT = onMessage(`
  if (input.text === "hi") return void (await ctx.sendMessage("hello"));
  console.log("speak");
  await sleep(600_000);`);

const ERROR = { name: "Error", message: "failed", stack: "at here" };
const MESSAGES = [
  ["began"],
  ["delivered", "timer1:0", 1],
  ["send", { kind: "message.start", messageId: "m", role: "assistant" }],
  ["send", { kind: "message.text", messageId: "m", text: "a" }],
  ["send", { kind: "message.end", messageId: "m" }],
  ["send", { kind: "emit", type: "event", payload: 1 }],
  ["send", { kind: "state.open", version: 1, shared: ["a"], data: { a: [1] } }],
  ["send", { kind: "state.patch", patch: [{ op: "add", path: "/a", value: 2 }] }],
  ["send", { kind: "tool.result", callId: "c", result: 1 }],
  ["send", { kind: "listen", types: ["event"] }],
  ["call", "k:1", { kind: "history", limit: 1, before: "m" }],
  ["call", "k:2", { kind: "permission", name: "n", arguments: {}, timeoutMs: 9999 }],
  ["call", "k:3", { kind: "schedule", key: "k", in: 1e9, payload: 1 }],
  ["call", "k:4", { kind: "file.write", name: "n", data: "YQ==" }],
  ["cancel", "k:1"],
  ["log", "info", "text"],
  ["log", "child", "text"],
  ["ended", { value: 1 }],
  ["ended", { error: ERROR }],
  ["parked", 4e12],
  ["fault", ERROR],
];

it("closes the turn, and keeps a log that loads, whatever an executor says", async () => {
  const { server } = await start(AGENT);
  const speech = fc.array(nearly(MESSAGES).filter(Array.isArray), { minLength: 1, maxLength: 6 });
  const chats = [];
  for (const messages of await fc.sample(speech, { seed: 1, numRuns: 60 })) {
    const chat = conversation(server, { sessionId: `s${chats.length}` });
    chats.push(chat);
    const spoken = new Promise((resolve) => (executor.speak = resolve));
    const runId = await chat.send("go");
    messages.forEach(await spoken);
    await chat.stop();
    await chat.ended(runId);
  }
  await server.restart();
  for (const chat of chats) {
    expect((await chat.turn("hi")).said).toEqual(["hello"]);
    expect(messagesOf(await chat.history()).map(({ status }) => status)).not.toContain("open");
  }
  expect(["debug", "info", "warn", "error"]).toEqual(
    expect.arrayContaining([...new Set(server.logs.map(({ level }) => level))]),
  );
});
