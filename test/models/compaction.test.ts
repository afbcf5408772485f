import { expect, it } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { messagesOf, request, until } from "../support/wire.js";
import { calling, replying, start, toolThat } from "./fixtures.js";

const NOTES = "user: [Notes on the conversation so far]\n";
const COMPACT = `compact: { maxTokens: 1000, model: "chat" }`;
const long = (topic) => `<${topic}> ${"word ".repeat(150)}`;
const topicsIn = (lines) => [...new Set(lines.join().match(/<\w+>/g))];
const sizeOf = ({ lines }) => lines.join().length;

/** A model with a context window, whose summaries keep every topic that they are shown. */
function withWindow(maxChars) {
  return (request) => {
    if (sizeOf(request) > maxChars) return { status: 400, error: "prompt is too long: 9 > 8" };
    return request.isStream ? "OK." : topicsIn(request.lines).join(" ");
  };
}

it("summarises old history before the limit, once, and keeps the transcript whole", async () => {
  const { server, model, chat, ended } = await start(replying(COMPACT));
  model.otherwise = withWindow(Infinity);
  const topics = Array.from({ length: 12 }, (_, index) => `t${index}`);
  for (const topic of topics) {
    if (topic === "t7") await server.restart();
    await chat.turn(long(topic));
  }
  expect(Math.max(...model.requests.map(sizeOf))).toBeLessThan(3000);
  expect(model.last.lines[0]).toContain(NOTES);
  expect(topicsIn(model.last.lines)).toEqual(topics.map((topic) => `<${topic}>`));
  expect(messagesOf(await chat.history())).toHaveLength(24);

  const summaries = model.requests.filter(({ isStream }) => !isStream);
  expect(summaries.filter(({ lines }) => lines.join().includes("<t0> word"))).toHaveLength(1);
  const records = await ended(model.requests.length);
  expect(records.filter(({ model }) => model === "openai/gpt-4o")).toHaveLength(summaries.length);
});

it("summarises what an attached text file says", async () => {
  const { server, model, chat } = await start(replying(COMPACT));
  model.otherwise = withWindow(Infinity);
  const client = new AgentClient(server.url);
  await chat.turn("Hello.");
  const file = new File(["The code is <attached>."], "n.txt", { type: "text/plain" });
  const { contentId } = await client.uploadContent("s", "main", file);
  await chat.turn({ text: "Read this.", attachments: [contentId] });
  for (const topic of "abcdefgh") await chat.turn(long(topic));
  expect(model.last.lines[0]).toContain(NOTES);
  expect(model.last.lines[0]).toContain("<attached>");
});

it("finds a smaller window than it expected, and gets past a message that never fits", async () => {
  const { model, chat } = await start(replying());
  model.otherwise = withWindow(2500);
  for (const topic of "abcde") await chat.turn(long(topic));
  expect(topicsIn(model.last.lines)).toHaveLength(5);

  const { outcome } = await chat.attempt(long("huge").repeat(10));
  expect(outcome).toMatch(/^ContextOverflowError/);
  await chat.turn("Short.");
  expect(topicsIn(model.last.lines)).toHaveLength(6);
});

it("fails on an overflow if it is turned off", async () => {
  const { model, chat } = await start(replying("compact: false"));
  model.otherwise = withWindow(1000);
  await chat.turn(long("a"));
  expect((await chat.attempt(long("b"))).outcome).toMatch(/^ContextOverflowError/);
  expect(model.requests).toHaveLength(2);
});

it("shortens a huge result, and never parts a call from its result in a long loop", async () => {
  const read = toolThat(`() => "😀".repeat(50_000)`);
  const { model, chat } = await start(replying(`${COMPACT}, tools: { read: ${read} }`));
  let steps = 0;
  model.otherwise = ({ isStream }) => {
    if (!isStream) return "Read some.";
    return ++steps < 8 ? calling("read", "read") : "Done.";
  };
  expect((await chat.turn()).said.at(-1)).toBe("Done.");
  expect(Math.max(...model.requests.map(sizeOf))).toBeLessThan(3000);
  expect(model.last.lines[0]).toBe(`${NOTES}Read some.`);
  expect(model.last.lines.at(-1)).toContain("[The rest is left out.]");
});

it("keeps an excerpt if the model writes no summary", async () => {
  const { model, chat } = await start(replying(COMPACT));
  model.otherwise = ({ isStream }) => (isStream ? "Noted." : { refuses: true });
  for (const topic of "abcd") await chat.turn(long(topic));
  const [notes] = model.last.lines;
  expect(notes).toMatch(/^user: \[Notes.*\n.*word word/);
  expect(notes.length).toBeLessThan(500);
});

it("gives a fork the summary as of its fork point, and nothing later", async () => {
  const { server, model, chat } = await start(replying(COMPACT));
  model.otherwise = withWindow(Infinity);
  for (const topic of "abcdefgh") await chat.turn(long(topic));
  const messages = messagesOf(await chat.history());
  const branches = `${server.url}/agents/agent/sessions/s/branches`;

  for (const [newBranchId, kept] of Object.entries({ early: "a", late: "abcde" })) {
    const fromMessageId = messages[kept.length * 2 - 1].id;
    await request(`${branches}/main/fork`, "POST", { newBranchId, fromMessageId });
    const count = model.requests.length;
    await request(`${branches}/${newBranchId}/inputs`, "POST", { text: "<z>" });
    const { lines } = await until(() => model.requests[count]);
    expect(topicsIn(lines)).toEqual([...kept, "z"].map((topic) => `<${topic}>`));
    expect(lines[0].startsWith(NOTES)).toBe(newBranchId === "late");
  }
});
