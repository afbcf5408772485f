import { describe, expect, it, vi } from "vitest";
import { Conversation } from "../../src/client/index.js";
import {
  custom,
  messageCompleted,
  messageStarted,
  question,
  requestEnded,
  runCompleted,
  runStarted,
  stateDelta,
  textAdded,
  textDelta,
  textsOf,
  turn,
} from "./fixtures.js";

function add(conversation, ...events) {
  for (const event of events) {
    conversation.apply({ ...event, sequenceNumber: conversation.sequenceNumber + 1 });
  }
  return conversation;
}

const fold = (...events) => add(new Conversation("a"), ...events);

describe("messages", () => {
  it("shows streamed text once, although the log spells it twice", () => {
    expect(fold(...turn("1")).messages).toMatchObject([
      { role: "user", text: "ask 1", status: "complete" },
      { role: "assistant", text: "reply 1", contents: [{ $type: "text", text: "reply 1" }] },
    ]);
  });

  it("changes only a token's own message, and leaves earlier snapshots alone", () => {
    const conversation = fold(...turn("1"), messageStarted("m"), textDelta("m", "Hel"));
    const { messages, state, requests } = conversation;
    add(conversation, textDelta("m", "lo"));

    expect(messages[2]).toMatchObject({ text: "Hel", contents: [{ text: "Hel" }] });
    expect(conversation.messages[2]).toMatchObject({ text: "Hello", status: "streaming" });
    expect(conversation.messages[1]).toBe(messages[1]);
    expect(conversation.state).toBe(state);
    expect(conversation.requests).toBe(requests);
  });

  it("keeps the same list through events that change no message", () => {
    const conversation = fold(messageStarted("m"), textDelta("m", "Hi"));
    const { messages } = conversation;
    add(conversation, custom(1), { type: "TEXT_MESSAGE_END", messageId: "m" });
    add(conversation, textAdded("m", "Hi"), stateDelta("add", "/n", 1));
    expect(conversation.messages).toBe(messages);
  });

  it.each(["stopped", "failed"])("keeps the partial text of a %s message", (status) => {
    const events = [messageStarted("m"), textDelta("m", "Hal"), messageCompleted("m", status)];
    expect(fold(...events).messages).toMatchObject([{ text: "Hal", status }]);
  });

  it("keeps messages apart that stream at the same time", () => {
    const starts = [messageStarted("x"), messageStarted("y")];
    const deltas = [textDelta("y", "1"), textDelta("x", "2"), textDelta("y", "3")];
    expect(textsOf(fold(...starts, ...deltas))).toEqual(["2", "13"]);
  });

  it("retracts only the unfinished parts when a model call is retried", () => {
    const conversation = fold(messageStarted("m"), textAdded("m", "Kept. "), textDelta("m", "Old"));
    add(conversation, { type: "MODEL_CALL_RETRY", messageId: "m" }, textDelta("m", "New"));
    expect(textsOf(conversation)).toEqual(["Kept. New"]);
  });

  it("shows reasoning and tool calls as they stream, and once when they finish", () => {
    const call = { $type: "functionCall", callId: "c", name: "find", arguments: { id: 7 } };
    const result = { $type: "functionResult", callId: "c", result: { found: true } };
    const reasoning = { $type: "reasoning", text: "Hmm" };
    const conversation = fold(
      messageStarted("m"),
      { type: "REASONING_MESSAGE_START", messageId: "m" },
      { type: "REASONING_DELTA", messageId: "m", text: "Hm" },
      { type: "REASONING_DELTA", messageId: "m", text: "m" },
      { type: "TOOL_CALL_START", messageId: "m", callId: "c", name: "find" },
      { type: "TOOL_CALL_ARGS", callId: "c", argsJson: '{"id":7}' },
      { type: "TOOL_CALL_END", callId: "c" },
      { type: "TOOL_CALL_RESULT", messageId: "m", callId: "c", result: { json: { found: true } } },
    );
    expect(conversation.messages[0].contents).toEqual([reasoning, call, result]);

    const finished = [{ ...reasoning, protectedData: "signed" }, call, result];
    for (const content of finished) {
      add(conversation, { type: "CONTENT_ADDED", messageId: "m", content });
    }
    expect(conversation.messages).toMatchObject([{ text: "", contents: finished }]);
  });

  it("skips events that it has already applied", () => {
    const conversation = fold(messageStarted("m"), textDelta("m", "once"));
    conversation.apply({ ...textDelta("m", "once"), sequenceNumber: 2 });
    expect(textsOf(conversation)).toEqual(["once"]);
  });
});

describe("state", () => {
  it("follows its own agent, sharing what did not change", () => {
    const conversation = fold(stateDelta("add", "/todos", [{ done: false }, { done: false }]));
    const before = conversation.state;
    add(conversation, stateDelta("replace", "/todos/1/done", true));
    add(conversation, stateDelta("add", "/theirs", 1, "another"));

    expect(conversation.state).toEqual({ todos: [{ done: false }, { done: true }] });
    expect(conversation.state.todos[0]).toBe(before.todos[0]);
    expect(before.todos[1].done).toBe(false);
  });

  it("never changes the events that it was given", () => {
    const first = stateDelta("add", "/list", []);
    expect(fold(first, stateDelta("add", "/list/-", 1)).state).toEqual({ list: [1] });
    expect(first.patch[0].value).toEqual([]);
  });

  it("does not copy a large state for each delta that nobody reads", () => {
    let copies = 0;
    const counted = new Proxy({ n: 0 }, { ownKeys: (keys) => (copies++, Reflect.ownKeys(keys)) });
    const conversation = new Conversation("a");
    conversation.loadState({ state: { counted }, sequenceNumber: 0 });
    for (let n = 1; n <= 100; n++) add(conversation, stateDelta("replace", "/counted/n", n));

    expect(copies).toBe(0);
    expect(conversation.state).toEqual({ counted: { n: 100 } });
  });

  it("holds still after a bad patch, then goes on from a loaded state", () => {
    const conversation = fold(stateDelta("add", "/list", []));
    expect(conversation.isStateStale).toBe(false);
    add(conversation, stateDelta("remove", "/missing"));
    expect(conversation.isStateStale).toBe(true);

    add(conversation, stateDelta("add", "/list/-", "x"), stateDelta("add", "/list/-", "y"));
    expect(conversation.state).toEqual({ list: [] });
    conversation.loadState({ state: { list: ["x"] }, sequenceNumber: 3 });
    expect(conversation.state).toEqual({ list: ["x", "y"] });
  });
});

describe("runs and questions", () => {
  it("stays running when a queued run is stopped", () => {
    const stopped = [runStarted("queued"), runCompleted("queued", { cancelled: true })];
    const conversation = fold(runStarted("active"), ...stopped);
    expect(conversation).toMatchObject({ status: "running", activeRunId: "active" });
    expect(add(conversation, runCompleted("active")).status).toBe("idle");
  });

  it("shows a run's error until the next run starts", () => {
    const failure = { errorType: "TypeError", errorMessage: "Oops" };
    const conversation = fold(runStarted("1"), runCompleted("1", failure));
    expect(conversation.error).toEqual({ type: "TypeError", message: "Oops" });
    expect(add(conversation, runStarted("2")).error).toBeUndefined();
  });

  it.each(["RESOLVED", "EXPIRED", "CANCELLED"])("lists a question once, until it is %s", (end) => {
    const conversation = fold(runStarted("1"), question("q"));
    conversation.apply(question("q"));
    expect(conversation).toMatchObject({ status: "waiting", requests: [{ permissionId: "q" }] });

    add(conversation, requestEnded("q", `AGENT_REQUEST_${end}`));
    expect(conversation).toMatchObject({ status: "running", requests: [] });
  });

  it("starts again from nothing after a reset", () => {
    const conversation = fold(...turn("1"), runStarted("2"), question("q"));
    add(conversation, stateDelta("add", "/n", 1));
    conversation.apply({ type: "STREAM_RESET", reason: "" });
    expect(conversation).toMatchObject({ status: "idle", requests: [], sequenceNumber: 0 });
    expect(conversation.state).toEqual({});
    expect(textsOf(add(conversation, ...turn("3")))).toEqual(["ask 3", "reply 3"]);
  });
});

it("tells subscribers of each change, until they leave", () => {
  const conversation = new Conversation();
  const { subscribe } = conversation;
  const listener = vi.fn();
  const unsubscribe = subscribe(listener);
  add(conversation, messageStarted("m"), textDelta("m", "x"));
  unsubscribe();
  add(conversation, textDelta("m", "y"));
  expect(listener).toHaveBeenCalledTimes(2);
});
