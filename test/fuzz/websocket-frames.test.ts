import * as fc from "fast-check";
import { expect, it } from "vitest";
import { ECHO, start } from "../server/fixtures.js";
import { ofType, until } from "../support/wire.js";
import { nearly } from "./arbitraries.js";

const FRAMES = [
  { type: "USER_TEXT_INPUT", text: "hi", inputId: "a", attachments: [], responderId: "r" },
  { text: "hi", runConfig: { modelId: "m", chat: { topP: 1 }, permissionOverrides: { a: true } } },
  { type: "USER_MESSAGES_INPUT", messages: [{ role: "user", content: "hi" }] },
  { type: "user_message", payload: { text: "hi" } },
  { type: "INTERRUPTION_REQUEST", reason: "why", source: "User", runtimeRunId: "r" },
  { type: "CLIENT_TOOLS_DECLARATION", responderId: "r", tools: ["t"] },
  { type: "PERMISSION_RESPONSE", permissionId: "p", approved: true, choice: "ask" },
  { type: "CLARIFICATION_RESPONSE", requestId: "q-1", answer: "a" },
  { type: "CONTINUATION_RESPONSE", continuationId: "c", approved: true, extensionAmount: 1 },
  {
    type: "CLIENT_TOOL_INVOKE_RESPONSE",
    requestId: "q",
    success: true,
    content: [{ type: "json" }],
  },
];

const splice = fc.tuple(fc.nat(60), fc.nat(3), fc.uint8Array({ maxLength: 3 }));

async function expectUnharmed({ server, chat }) {
  await server.restart();
  expect((await chat.turn("still here")).said).toHaveLength(1);
  // A damaged type may be a valid name for an event.
  expect(server.logs.filter(({ text }) => !text.includes("UnhandledEventError"))).toEqual([]);
}

it("answers each frame that is nearly right exactly once, and never with a fault of its own", async () => {
  const started = await start(ECHO, { limits: { queueLength: 1000 } });
  const socket = await started.chat.listen("ws", "?frames=batch");
  const sent = await fc.sample(nearly(FRAMES), { seed: 1, numRuns: 600 });
  sent.forEach((frame, index) => socket.send({ ...frame, ref: index + 1 }));

  const replies = () => socket.frames.flatMap((frame) => frame.replies ?? []);
  await until(() => replies().length >= sent.length);
  const refs = replies().map(({ ref }) => ref);
  expect(refs.sort((a, b) => a - b)).toEqual(sent.map((_, index) => index + 1));
  const statuses = new Set(replies().map(({ status }) => status));
  expect([...statuses]).toEqual(expect.arrayContaining([200, 202, 400]));
  expect(Math.max(...statuses)).toBeLessThan(500);
  await expectUnharmed(started);
});

it("stays open through frames with damaged bytes", async () => {
  const started = await start(ECHO, { limits: { queueLength: 1000 } });
  const stream = await started.chat.listen("ws");
  const damages = await fc.sample(fc.tuple(fc.constantFrom(...FRAMES), splice), {
    seed: 1,
    numRuns: 600,
  });
  for (const [frame, [at, removed, inserted]] of damages) {
    const bytes = Buffer.from(JSON.stringify(frame));
    stream.socket.send(
      Buffer.concat([bytes.subarray(0, at), inserted, bytes.subarray(at + removed)]),
    );
  }
  stream.send({ text: "the last" });
  await stream.heard("CONTENT_ADDED", ({ content }) => content.text === "the last");
  const statuses = ofType(stream.frames, "INPUT_REJECTED").map(({ status }) => status);
  expect(statuses.length).toBeGreaterThan(300);
  expect(Math.max(...statuses)).toBeLessThan(500);
  await expectUnharmed(started);
});
