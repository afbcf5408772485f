import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, it } from "vitest";
import { Dispatcher } from "../../src/client/live/dispatcher.js";
import { custom, deferred } from "./fixtures.js";

function setUp() {
  const calls = [];
  const errors = [];
  const dispatcher = new Dispatcher((error) => errors.push(error));
  const log = (name) => (event) => calls.push(`${name} ${event.payload}`);
  return { dispatcher, calls, errors, log };
}

it("calls typed handlers and then the others, at once and in order of registration", () => {
  const { dispatcher, calls, log } = setUp();
  dispatcher.on(undefined, log("any"));
  dispatcher.on("note", log("first"));
  dispatcher.on("other", log("other"));
  dispatcher.on("note", log("second"));
  dispatcher.dispatch(custom(1));
  expect(calls).toEqual(["first 1", "second 1", "any 1"]);
});

it("holds later handlers and events behind one that is waiting", async () => {
  const { dispatcher, calls, log } = setUp();
  const dialog = deferred();
  dispatcher.on("note", (event) => (event.payload === 1 ? dialog.promise : undefined));
  dispatcher.on(undefined, log("any"));
  [1, 2, 3].forEach((payload) => dispatcher.dispatch(custom(payload)));
  await nextTurn();
  expect(calls).toEqual([]);

  dialog.resolve();
  await nextTurn();
  dispatcher.dispatch(custom(4));
  expect(calls).toEqual(["any 1", "any 2", "any 3", "any 4"]);
});

it("reports a handler that throws or rejects, and carries on", async () => {
  const { dispatcher, calls, errors, log } = setUp();
  dispatcher.on("note", () => JSON.parse("{"));
  dispatcher.on("note", () => Promise.reject(new Error("later")));
  dispatcher.on("note", log("last"));
  [1, 2].forEach((payload) => dispatcher.dispatch(custom(payload)));
  await nextTurn();

  expect(calls).toEqual(["last 1", "last 2"]);
  expect(errors.map((error) => error.code)).toEqual(Array(4).fill("HANDLER_ERROR"));
  expect(errors[1].message).toBe("A handler of note failed: later");
});

it("never calls a disposed handler, even for the event in hand", () => {
  const { dispatcher, calls, log } = setUp();
  dispatcher.on("note", () => second.dispose());
  const second = dispatcher.on("note", log("second"));
  dispatcher.on("note", log("third"));
  dispatcher.dispatch(custom(1));
  expect(calls).toEqual(["third 1"]);
});
