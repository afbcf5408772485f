import { runInNewContext } from "node:vm";
import { describe, expect, it } from "vitest";
import { copyJson } from "../../src/state/copy-json.js";
import { StateLimitError, StateValueError } from "../../src/state/errors.js";
import { items, track } from "./track.js";

const nested = (levels) => JSON.parse("[".repeat(levels) + "]".repeat(levels));

describe("a value that JSON would change", () => {
  const cycle = {};
  cycle.self = cycle;

  it.each([
    [new Date(), "due cannot be an instance of Date", "toISOString"],
    [new Map(), "due cannot be an instance of Map", "Object.fromEntries"],
    [new Set(), "due cannot be an instance of Set", "[...set]"],
    [Promise.resolve(), "due cannot be an instance of Promise", "Await"],
    [new (class Money {})(), "due cannot be an instance of Money", "plain objects"],
    [new (class Stack extends Array {})(), "due cannot be an instance of Stack", "plain objects"],
    [1n, "due cannot be a BigInt", "String(value)"],
    [NaN, "due cannot be NaN", "finite"],
    [-Infinity, "due cannot be -Infinity", "finite"],
    [() => {}, "due cannot be a function", "plain objects"],
    [Symbol(), "due cannot be a symbol", "plain objects"],
    [cycle, "due.self cannot be part of a cycle", "an id"],
    [[1, undefined], "due[1] cannot be undefined", "null"],
    [new Array(2), "due[0] cannot be a hole", "push()"],
    [Object.assign([1], { "a b": 2 }), 'due["a b"] cannot be a named key', "[...array]"],
  ])("is refused with its path and a remedy: %o", (value, problem, remedy) => {
    const { state, take } = track({ todos: items(4) });
    for (const write of [
      () => (state.todos[3].due = value),
      () => (state.todos[3] = { due: value }),
      () => state.todos.splice(2, 2, { fine: true }, { due: value }),
      () => (state.todos = [...state.todos.slice(1), { due: value }]),
    ]) {
      expect(write).toThrow(StateValueError);
      expect(write).toThrow(`state.todos[3].${problem}`);
      expect(write).toThrow(remedy);
    }
    expect(take()).toEqual([]);
  });

  it.each([
    [(s) => s.list.push(3, undefined), "state.list[3] cannot be undefined"],
    [(s) => (s.list[0] = undefined), "state.list[0] cannot be undefined"],
    [(s) => (s.list[3] = 1), "state.list[2] cannot be a hole"],
    [(s) => (s.list.length = 3), "state.list[2] cannot be a hole"],
    [(s) => delete s.list[0], "state.list[0] cannot be a hole"],
    [(s) => (s.list.length = -1), "Invalid array length"],
    [(s) => (s.list[-1] = 1), 'state.list["-1"] cannot be a named key'],
    [(s) => (s[Symbol()] = 1), "state cannot have a symbol as a key"],
    [(s) => Object.defineProperty(s, "x", { value: 1 }), "state.x cannot be a getter"],
    [(s) => Object.defineProperty(s, "list", { get: () => 1 }), "state.list cannot be a getter"],
    [(s) => Object.freeze(s.list), "state.list cannot be frozen"],
    [(s) => Object.setPrototypeOf(s, {}), "state cannot have a prototype"],
  ])("cannot be made by %s", (write, message) => {
    const { state, take } = track({ list: [1, 2] });
    expect(() => write(state)).toThrow(message);
    expect(take()).toEqual([]);
  });

  it("includes nesting beyond 100 levels, counted from the root", () => {
    const { state } = track({ a: {} });
    state.a.b = nested(98);
    expect(() => (state.a.b = nested(99))).toThrow("nested over 100 levels");
  });
});

describe("sort", () => {
  it("refuses a comparison function that changes the array", () => {
    const { state, take } = track({ list: [2, 1] });
    expect(() => state.list.sort(() => state.list.pop())).toThrow("must not change the array");
    take();
  });
});

describe("copyJson", () => {
  it("drops undefined keys, and stores -0 as 0", () => {
    expect(copyJson({ a: undefined, list: [-0] })).toStrictEqual({ list: [0] });
  });

  it("takes repeated references, bare objects and data from another realm", () => {
    const shared = Object.assign(Object.create(null), { n: 1 });
    const copy = copyJson([shared, shared, runInNewContext("({ list: [1] })")]);
    expect(copy).toStrictEqual([{ n: 1 }, { n: 1 }, { list: [1] }]);
    expect(copy[0]).not.toBe(copy[1]);
  });

  it("gives a tracked value as data that structuredClone accepts", () => {
    const { state } = track({ list: items(1) });
    expect(structuredClone(copyJson({ inner: state.list }))).toEqual({ inner: items(1) });
  });
});

describe("the size limit", () => {
  it("refuses the write that would pass it, and keeps the old state", () => {
    const { state, take } = track({ list: [] }, '{"list":["abc",1]}'.length);
    expect(() => state.list.push("abc", 10)).toThrow(StateLimitError);
    expect(take()).toEqual([]);
    state.list.push("abc", 1);
    expect(() => (state.list[1] = 10)).toThrow(/state\.list\[1\].* 19 bytes.*limits\.stateBytes/);
    expect(state.list).toEqual(["abc", 1]);
  });

  it("lets a state that is already over it shrink", () => {
    const { state } = track({ text: "x".repeat(100), n: 1 }, 10);
    state.text = "x".repeat(50);
    state.n = 2;
    expect(() => (state.n = 10)).toThrow(StateLimitError);
    expect(state).toEqual({ text: "x".repeat(50), n: 2 });
  });

  it("gives back all the room that text with escapes took", () => {
    const { state } = track({ text: "\n".repeat(40) }, 100);
    for (let round = 0; round < 10; round++) state.text = '"'.repeat(round);
    state.text = "x".repeat(100 - '{"text":""}'.length);
    expect(() => (state.text += "x")).toThrow(StateLimitError);
  });
});
