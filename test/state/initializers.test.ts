import { describe, expect, it } from "vitest";
import { applyPatch } from "../../src/protocol/patch.js";
import { StateTracker } from "../../src/state/tracker.js";

/** Runs `change`, and gives what the patch alone makes of the same data. */
function saved(change, data = {}) {
  const options = { onChange() {}, maxBytes: 1e6, bytes: JSON.stringify(data).length };
  const tracker = new StateTracker(structuredClone(data), options);
  change(tracker.root);
  tracker.initializers.passOnAll();
  applyPatch(data, tracker.takePatch());
  return data;
}

describe("a value that fills a missing key", () => {
  it("passes on a change made in the same expression", () => {
    const data = saved(
      (state) => {
        (state.items ??= []).push("a");
        (state.items ??= []).push("b");
        ((state.users ??= {}).sam ??= { id: state.next++, visits: 0 }).visits++;
      },
      { next: 0 },
    );
    expect(data).toEqual({ next: 1, items: ["a", "b"], users: { sam: { id: 0, visits: 1 } } });
  });

  it("groups as plain code does, however many groups there are", () => {
    const group = (state) => {
      state.groups = {};
      const { groups } = state;
      for (let n = 0; n < 200; n++) (groups[n % 50] ??= []).push(n);
      return state;
    };
    expect(saved(group)).toEqual(group({}));
  });

  const todos = [
    { id: 1, group: "a" },
    { id: 2, group: "b" },
    { id: 3, group: "a" },
  ];
  it.each([
    ({ todos, groups }) => todos.forEach((todo) => (groups[todo.group] ??= []).push(todo.id)),
    ({ todos, groups }) =>
      todos.forEach((todo) => ((groups[todo.group] ??= { n: 0 }).n += todo.id)),
    (state) => {
      state.todos = state.todos.map((todo) => {
        (todo.notes ??= []).push(todo.id);
        return { ...todo, seen: true };
      });
    },
    ({ todos, done }) => {
      const [first] = todos;
      (first.notes ??= []).push(first.id);
      done.push(todos.shift());
    },
    ({ todos: [first], done }) => {
      (first.meta ??= {}).owner = first.id;
      done.push(first.meta.owner);
    },
    ({ groups, done }) => {
      const group = (groups.a ??= { gone: 1 });
      const stored = groups.a;
      group.x = 1;
      done.push("x" in stored);
      group.y = 2;
      done.push(Object.keys(stored));
      group.z = 3;
      done.push(Object.hasOwn(stored, "z"));
      group.gone = undefined;
      delete group.x;
    },
    (state) => (state.groups.a ??= { ...state.template }).visits++,
    (state) => (state.open ??= [...state.todos]).push({ id: 4 }),
    (state) => (state.open ??= state.todos.filter(({ id }) => id > 1)).pop(),
    (state) => {
      const cart = (state.cart ??= { items: [{ n: 1 }], tags: [] });
      const item = state.cart.items[0];
      cart.items.push({ n: 2 });
      cart.items[0].n++;
      item.n *= 10;
    },
    ({ groups, done }) => {
      const log = (groups.log ??= []);
      for (let n = 0; n < 2000; n++) log.push(`line ${n}`);
      done.push(groups.log.length, groups.log.filter(Boolean).length);
    },
    (state) => {
      const log = (state.log ??= []);
      while (state.log.length < 1500) log.push(`line ${log.length}`);
      state.log = state.log.slice(-2);
    },
    (state) => {
      const value = (state.value ??= { a: 1 });
      delete value.a;
      value.c = undefined;
    },
  ])("does what plain code does, whatever else is read meanwhile: %#", (change) => {
    const data = { todos, groups: {}, done: [], template: { tags: ["new"], visits: 0 } };
    const plain = structuredClone(data);
    change(plain);
    expect(saved(change, structuredClone(data))).toEqual(plain);
  });

  it.each([
    [{ d: {} }, (value) => (value.d = new Map()), "instance of Map"],
    [[1, 2], (value) => delete value[0], "hole"],
  ])("notices that %j is JSON no more", (initial, change, problem) => {
    expect(() => saved((state) => change((state.value ??= initial)))).toThrow(problem);
  });

  it("refuses a change that is not JSON, whole", () => {
    const data = saved((state) => {
      const note = (state.note ??= {});
      Object.assign(note, { text: "a", self: note });
      expect(() => state.note).toThrow("state.note.self cannot be part of a cycle");
    });
    expect(data).toEqual({ note: {} });
  });

  it("can be held, and its changes read back from the state", () => {
    saved((state) => {
      const cart = (state.cart ??= { items: [] });
      state.other = 1;
      cart.items.push("tea");
      expect(state.cart.items).toEqual(["tea"]);
    });
  });

  it("refuses to guess when the state's copy has changed too", () => {
    const change = (state) => {
      const items = (state.items ??= []);
      const stored = state.items;
      stored.push(1);
      items.push(2);
    };
    expect(() => saved(change)).toThrow("state.items cannot be changed both");
  });

  it("is still a copy when it holds other parts of the state", () => {
    const change = (state) => {
      state.backup ??= { items: state.items };
      state.items.push(2);
    };
    expect(saved(change, { items: [1] })).toEqual({ items: [1, 2], backup: { items: [1] } });
  });
});
