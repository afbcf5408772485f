import { describe, expect, it, vi } from "vitest";
import { DeltaState } from "../../src/state/delta-state.js";
import { hydrate, type StateClass } from "../../src/state/hydrate.js";
import { add, replace } from "./track.js";

interface Notes {
  count: number;
  notes: string[];
}

class NotesState extends DeltaState<Notes> {
  static version = 2;
  static entityType = "notes";

  protected defaults(): Notes {
    return { count: 0, notes: [] };
  }

  note(text: string) {
    this.data.notes.push(text);
  }
}

function wake(State?: StateClass, version?: number, data?: object, options = {}) {
  const stored = version === undefined ? undefined : { version, json: JSON.stringify(data) };
  return hydrate(State, stored, { onChange() {}, maxBytes: 1000, fillDefaults: false, ...options });
}

function migrating(migrate) {
  return class extends NotesState {
    static migrate = migrate;
  };
}

describe("DeltaState", () => {
  it("works on its own, with the author's methods", () => {
    const state = new NotesState();
    state.note("first");
    const snapshot = state.snapshot();
    state.data.count++;
    expect(snapshot).toEqual({ count: 0, notes: ["first"] });
    expect(JSON.stringify(state)).toBe('{"count":1,"notes":["first"]}');
    expect(state.version).toBe(2);
    expect(NotesState.shared).toEqual([]);
  });

  it("copies its defaults, which may come from the author's fields", () => {
    const initial = { list: [] };
    class Shared extends DeltaState<typeof initial> {
      private initial = initial;
      protected defaults() {
        return this.initial;
      }
    }
    wake(Shared).deltaState.data.list.push(1);
    expect(new Shared().data).toEqual({ list: [] });
  });

  it("tracks the author's methods and reset() once hydrated", () => {
    const onChange = vi.fn();
    const { deltaState, tracker } = wake(NotesState, 2, { count: 3, notes: [] }, { onChange });
    deltaState.note("first");
    deltaState.reset();
    expect(deltaState.data).toBe(tracker.root);
    expect(onChange).toHaveBeenCalledOnce();
    expect(tracker.takePatch()).toEqual([
      add("/notes/0", "first"),
      replace("/count", 0),
      replace("/notes", []),
    ]);
  });
});

describe("hydrate", () => {
  it("starts from the defaults, or from nothing without a class", () => {
    expect(wake(NotesState)).toMatchObject({ version: 2, rewritten: true });
    expect(wake(NotesState).tracker.root).toEqual({ count: 0, notes: [] });
    expect(wake()).toMatchObject({ version: 1, rewritten: true });
    expect(wake().tracker.root).toEqual({});
  });

  it("loads current data as it is, without calling defaults() or migrate()", () => {
    const unwanted = vi.fn();
    const State = migrating(unwanted);
    State.prototype.defaults = unwanted;
    const { deltaState, rewritten } = wake(State, 2, { count: 5 });
    expect(deltaState.data).toEqual({ count: 5 });
    expect(rewritten).toBe(false);
    expect(unwanted).not.toHaveBeenCalled();
  });

  it("adds new default keys after a code change, and rewrites only if there were any", () => {
    const filled = wake(NotesState, 2, { count: null }, { fillDefaults: true });
    expect(filled.tracker.root).toEqual({ count: null, notes: [] });
    expect(filled.rewritten).toBe(true);
    expect(wake(NotesState, 2, filled.tracker.root, { fillDefaults: true }).rewritten).toBe(false);
  });

  it.each([
    ["returns new data", (data, from) => ({ count: data.n + from }), { count: 5, notes: [] }],
    ["changes the data", (data) => void (data.n = 9), { n: 9, count: 0, notes: [] }],
    ["is missing", undefined, { n: 4, count: 0, notes: [] }],
  ])("raises older data when migrate %s", (_case, migrate, expected) => {
    const { tracker, version, rewritten } = wake(migrating(migrate), 1, { n: 4 });
    expect(tracker.root).toEqual(expected);
    expect(tracker.takePatch()).toEqual([]);
    expect({ version, rewritten }).toEqual({ version: 2, rewritten: true });
  });

  it("names both versions and keeps the cause when migrate throws", () => {
    const cause = new Error("no such field");
    const State = migrating(() => {
      throw cause;
    });
    const message = expect.stringMatching(/version 1 to version 2.*no such field/);
    expect(() => wake(State, 1, {})).toThrow(expect.objectContaining({ message, cause }));
  });

  it.each([
    [() => ({ due: new Date() }), "state.due cannot be an instance of Date"],
    [() => null, "must be an object"],
    [() => Promise.reject(new Error("late")), "must be synchronous"],
    [() => ({ text: "x".repeat(1000) }), "limits.stateBytes"],
  ])("refuses the result of the migration %s", (migrate, message) => {
    expect(() => wake(migrating(migrate), 1, {})).toThrow(message);
  });

  it("refuses data saved by a higher version", () => {
    expect(() => wake(NotesState, 3, {})).toThrow(/version 3.*version 2.*3 or higher/);
  });

  it("refuses a version that is not a whole number", () => {
    const State = Object.assign(migrating(undefined), { version: "1.0.0" });
    expect(() => wake(State)).toThrow('static version is "1.0.0"');
  });

  it("refuses defaults over the size limit, but loads saved data over it", () => {
    expect(() => wake(NotesState, undefined, undefined, { maxBytes: 5 })).toThrow("stateBytes");
    expect(wake(NotesState, 2, { count: 1 }, { maxBytes: 5 }).tracker.root).toEqual({ count: 1 });
  });
});
