import { inspect } from "node:util";
import { describe, expect, it } from "vitest";
import { StateTracker } from "../../src/state/tracker.js";
import { add, clone, items, oracle, remove, replace, track } from "./track.js";

describe("patches", () => {
  it.each([
    [(s) => s.count++, [replace("/count", 1)]],
    [(s) => (s.user.age = 3), [add("/user/age", 3)]],
    [(s) => delete s.user.name, [remove("/user/name")]],
    [(s) => (s.user.name = undefined), [remove("/user/name")]],
    [(s) => (s.user = [1]), [replace("/user", [1])]],
    [(s) => (s.user = { a: 1, b: undefined }), [replace("/user", { a: 1 })]],
    [(s) => Object.assign(s, { count: 2, x: 1 }), [replace("/count", 2), add("/x", 1)]],
    [(s) => Object.defineProperty(s, "count", { value: 9 }), [replace("/count", 9)]],
    [(s) => s.items.push(1, 2), [add("/items/5000", 1), add("/items/5001", 2)]],
    [(s) => (s.items[5000] = 1), [add("/items/5000", 1)]],
    [(s) => s.items.pop(), [remove("/items/4999")]],
    [(s) => s.items.shift(), [remove("/items/0")]],
    [(s) => s.items.unshift(1), [add("/items/0", 1)]],
    [(s) => s.items.splice(9, 2, 1), [replace("/items/9", 1), remove("/items/10")]],
    [(s) => (s.items.length = 4999), [remove("/items/4999")]],
    [(s) => s.items.fill(0, -1), [replace("/items/4999", 0)]],
    [(s) => s.items.copyWithin(0, -1), [replace("/items/0", { id: 4999, done: false })]],
    [(s) => s.items.reverse(), [replace("/items", items(5000).reverse())]],
    [(s) => s.items.sort((a, b) => b.id - a.id), [replace("/items", items(5000).reverse())]],
    [(s) => (s.items = s.items.filter(({ id }) => id !== 7)), [remove("/items/7")]],
    [(s) => (s.items = [...s.items, 1]), [add("/items/5000", 1)]],
    [(s) => (s.items = [...s.items.slice(1), 1]), [remove("/items/0"), add("/items/4999", 1)]],
    [(s) => (s.items = s.items.map((i) => (i.id === 7 ? 1 : i))), [replace("/items/7", 1)]],
    [(s) => (s.items = s.items.slice(-1)), [replace("/items", [{ id: 4999, done: false }])]],
    [(s) => (s.items = []), [replace("/items", [])]],
    [(s) => (s.user = { ...s.user, age: 3 }), [add("/user/age", 3)]],
    [(s) => (s.user = { age: 3, ...s.user }), [replace("/user", { age: 3, name: "Ada" })]],
  ])("are as small as the change: %s", (change, patch) => {
    const { state, take } = track({ count: 0, user: { name: "Ada" }, items: items(5000) });
    change(state);
    expect(take()).toEqual(patch);
  });

  it.each([
    (s) => (s.count = 0),
    (s) => (s.count = -0),
    (s) => (s.missing = undefined),
    (s) => delete s.missing,
    (s) => (s.list = s.list.sort()),
    (s) => (s.list = [...s.list]),
    (s) => s.list.splice(1, 0),
    (s) => s.empty.pop(),
  ])("are empty when nothing changes: %s", (change) => {
    const { state, take, onChange } = track({ count: 0, list: [1, 2], empty: [] });
    change(state);
    expect(take()).toEqual([]);
    expect(onChange).not.toHaveBeenCalled();
  });

  it("hold one operation for a million increments", () => {
    const { state, take } = track({ n: 0 });
    for (let step = 0; step < 1_000_000; step++) state.n++;
    expect(take()).toEqual([replace("/n", 1_000_000)]);
  });

  it("carry values that later writes do not affect", () => {
    const { state, take } = track({});
    state.list = [];
    state.list.push({ n: 1 });
    state.list[0].n = 2;
    expect(take()).toEqual([add("/list", []), add("/list/0", { n: 1 }), replace("/list/0/n", 2)]);
  });

  it.each(["__proto__", "constructor", "a/b", "~", ""])("treat the key %j as data", (key) => {
    const { state, take } = track({});
    state[key] = { [key]: { n: 1 } };
    state[key][key].n++;
    expect(take()).toHaveLength(2);
    expect(JSON.stringify(state)).toBe(`{"${key}":{"${key}":{"n":2}}}`);
    delete state[key];
    expect(take()).toHaveLength(1);
    expect(state.__proto__).toBeUndefined();
  });

  it("include writes made by built-in methods called directly, as libraries do", () => {
    const { state, take } = track({ list: [1, 2, 3, 4] });
    Array.prototype.splice.call(state.list, 1, 2);
    Array.prototype.push.apply(state.list, [5, 6]);
    take();
    expect(state.list).toEqual([1, 4, 5, 6]);
  });
});

describe("onChange", () => {
  it("is called once for each pending patch", () => {
    const { state, take, onChange } = track({ n: 0 });
    state.n++;
    state.other = 1;
    expect(onChange).toHaveBeenCalledTimes(1);
    take();
    state.n++;
    expect(onChange).toHaveBeenCalledTimes(2);
  });

  it("sees the whole of a write", () => {
    const seen = [];
    const onChange = () => seen.push(tracker.takePatch(), clone(tracker.root));
    const tracker = new StateTracker({ list: [] }, { onChange, maxBytes: 100, bytes: 11 });
    tracker.root.list.push(1, 2);
    expect(seen).toEqual([[add("/list/0", 1), add("/list/1", 2)], { list: [1, 2] }]);
  });
});

describe("references", () => {
  it("follow an item through shifts, splices, sorts and filters", () => {
    const { state, take } = track({ items: items(100) });
    const held = state.items[50];
    for (const move of [
      () => state.items.shift(),
      () => state.items.splice(3, 20),
      () => state.items.unshift({ id: -1 }, { id: -2 }),
      () => state.items.sort((a, b) => b.id - a.id),
      () => (state.items = state.items.filter(({ id }) => id % 5 === 0)),
    ]) {
      move();
      take();
      held.done = !held.done;
      const index = clone(state.items).findIndex(({ id }) => id === 50);
      expect(take()).toEqual([replace(`/items/${index}/done`, held.done)]);
      expect(state.items.indexOf(held)).toBe(index);
      expect(state.items.includes(held)).toBe(true);
    }
  });

  it.each([
    (s) => s.list.shift(),
    (s) => (s.list.length = 0),
    (s) => (s.list[0] = { tags: [] }),
    (s) => (s.list = []),
    (s) => delete s.list,
  ])("change only the detached value after %s", (detach) => {
    const { state, take } = track({ list: [{ tags: [] }] });
    const held = state.list[0];
    detach(state);
    take();
    held.tags.push("late");
    expect(held).toEqual({ tags: ["late"] });
    expect(take()).toEqual([]);
  });

  it("to an overwritten array keep its items, and cannot disturb its replacement", () => {
    const { state, take } = track({ list: [{ tags: [] }] });
    const old = state.list;
    const { tags } = old[0];
    state.list = [1, ...old];
    take();
    expect(old).toEqual([{ tags: [] }]);
    old[0] = { ...old[0] };
    old.pop();
    tags.push("live");
    expect(take()).toEqual([add("/list/1/tags/0", "live")]);
  });

  it("are not shared by an assignment", () => {
    const { state, take } = track({ a: { n: 1 } });
    const outside = { n: 1 };
    Object.assign(state, { b: state.a, c: outside, self: state });
    state.a.n = 2;
    outside.n = 3;
    take();
    expect(state).toEqual({ a: { n: 2 }, b: { n: 1 }, c: { n: 1 }, self: expect.any(Object) });
    expect(state.self.a).toEqual({ n: 1 });
  });

  it("swap as in plain code", () => {
    const { state, take } = track({ list: items(2) });
    [state.list[0], state.list[1]] = [state.list[1], state.list[0]];
    take();
    expect(state.list).toEqual(items(2).reverse());
  });

  it("are tracked when they come from a property descriptor", () => {
    const { state, take } = track({ a: {} });
    Object.getOwnPropertyDescriptor(state, "a").value.n = 1;
    expect(take()).toEqual([add("/a/n", 1)]);
  });

  it("look like plain values", () => {
    const data = { list: items(2), text: "x" };
    const { state } = track(data);
    expect(state.list).toBe(state.list);
    expect(state).toStrictEqual(data);
    expect({ ...state }).toEqual(data);
    expect(inspect(state)).toBe(`Proxy(${inspect(data)})`);
    expect(JSON.stringify(state)).toBe(JSON.stringify(data));
    expect(Array.isArray(state.list)).toBe(true);
  });
});

describe("replace", () => {
  it("writes only top-level keys", () => {
    const { tracker, take } = track({ same: 1, gone: 1, list: [1] });
    tracker.replace({ same: 1, list: [1, 2], fresh: {} });
    expect(take()).toEqual([remove("/gone"), replace("/list", [1, 2]), add("/fresh", {})]);
  });

  it("changes nothing when part of the data is refused", () => {
    const { tracker, take } = track({ n: 1 }, 50);
    expect(() => tracker.replace({ n: 2, due: new Date() })).toThrow("state.due");
    expect(() => tracker.replace({ n: 2, text: "x".repeat(50) })).toThrow("limits.stateBytes");
    expect(() => tracker.replace([])).toThrow("must be an object");
    expect(take()).toEqual([]);
  });
});

describe("restore", () => {
  it("drops pending operations, emits none, and keeps references whose path still fits", () => {
    const { tracker, state, onChange } = track({ list: [{ n: 1 }, { n: 2 }], shape: {} });
    const [[first, second], shape] = [state.list, state.shape];
    state.extra = 1;
    tracker.restore({ shape: [], list: [{ n: 7 }] });
    expect(JSON.stringify(state)).toBe('{"shape":[],"list":[{"n":7}]}');
    expect(onChange).toHaveBeenCalledTimes(1);

    first.n++;
    second.n++;
    shape.n = 1;
    expect(tracker.takePatch()).toEqual([replace("/list/0/n", 8)]);
  });
});

it("keeps items' identities through a splice that a library makes one assignment at a time", () => {
  const initial = { list: [1, 2, 3, 4, 5].map((id) => ({ id })) };
  const { state, take } = track(initial);
  const { list } = state;
  const last = list.at(-1);
  for (const item of list.filter(({ id }) => id % 2 === 0)) {
    Array.prototype.splice.call(list, list.indexOf(item), 1);
  }
  last.id = 50;
  expect(oracle(initial, take())).toEqual({ list: [{ id: 1 }, { id: 3 }, { id: 50 }] });
});

it("leaves an item where it is when it is only copied to another index", () => {
  const { state } = track({ list: [{ text: "first" }] });
  const [current] = state.list;
  state.list[1] = current;
  current.text = "edited";
  expect(clone(state.list)).toEqual([{ text: "edited" }, { text: "first" }]);
});
