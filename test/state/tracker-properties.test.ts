import * as fc from "fast-check";
import { expect, it } from "vitest";
import { StateLimitError } from "../../src/state/errors.js";
import { clone, oracle, track } from "./track.js";

const MAX_BYTES = 100_000;

const isContainer = (value) => typeof value === "object" && value !== null;

const key = fc.constantFrom("a", "b", "c", "a/b", "~", "", "0", "7");
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, true, 0, 1, -2.5, "", "x", "a long text ".repeat(8)),
    fc.array(tie("value"), { maxLength: 6 }),
    fc.dictionary(key, tie("value"), { maxKeys: 4, noNullPrototype: true }),
  ),
}));
const data = fc.record({ list: fc.array(value), a: value }, { noNullPrototype: true });
const index = fc.integer({ min: -4, max: 8 });
const step = fc.record({
  choice: fc.nat(),
  target: fc.nat(),
  source: fc.nat(),
  key,
  i: index,
  j: index,
  values: fc.array(value, { minLength: 1, maxLength: 3 }),
  endsTurn: fc.boolean(),
});

const byJson = (a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b));
const within = (array, i) => Math.abs(i) % (array.length + 1);

/**
 * Each change runs on the tracked state and on a plain model. `copy` stands for "assigning copies":
 * it clones in the model, and does nothing to the tracked state, which has to copy by itself.
 */
const ARRAY_CHANGES = [
  (array, { values }) => array.push(...values),
  (array, { values }) => array.unshift(...values),
  (array, { other, copy }) => array.push(copy(other)),
  (array) => array.pop(),
  (array) => array.shift(),
  (array, { i }) => array.splice(i),
  (array, { i, j, values }) => array.splice(i, j, ...values.slice(1)),
  (array, { i, values }) => (array[within(array, i)] = values[0]),
  (array, { i }) => (array.length = within(array, i)),
  (array) => array.sort(byJson),
  (array) => array.reverse(),
  (array, { i, j }) => array.fill("filled", i, j),
  (array, { i, j }) => array.some(isContainer) || array.copyWithin(i, j),
];
const OBJECT_CHANGES = [
  (object, { key, values }) => (object[key] = values[0]),
  (object, { key, other, copy }) => {
    if (object[key] !== other) object[key] = copy(other);
  },
  (object, { key }) => delete object[key],
  (object, { key, i, j }) => Object.assign(object, { [key]: i, n: j }),
];
const ARRAY_REBUILDS = [
  (array, { i }) => array.filter((_, position) => position % 3 !== Math.abs(i) % 3),
  (array, { i, values }) => [...array.slice(i), ...values],
  (array, { values }) => [...values, ...array],
  (array, { i, values }) => array.map((item, position) => (position === i ? values[0] : item)),
  (array, { copy }) => [...array, ...array.slice(0, 1).map(copy)],
  (array) => array.toSorted(byJson),
];
const OBJECT_REBUILDS = [
  (object, { key, values }) => ({ ...object, [key]: values[0] }),
  (object, { key, values }) => ({ [key]: values[0], ...object }),
  (object, { key }) => Object.fromEntries(Object.entries(object).filter(([name]) => name !== key)),
];

/** These have handed their members on. Rebuilding one copies it, which the model would not do. */
const overwritten = new WeakSet();

function rebuildMember(container, step) {
  const keys = Object.keys(container).filter((name) => isContainer(container[name]));
  if (keys.length === 0 || overwritten.has(container)) return;
  const name = keys[step.source % keys.length];
  overwritten.add(container[name]);
  const rebuilds = Array.isArray(container[name]) ? ARRAY_REBUILDS : OBJECT_REBUILDS;
  container[name] = rebuilds[Math.abs(step.j) % rebuilds.length](container[name], step);
}

function perform(references, step, copy) {
  const target = references[step.target % references.length];
  const other = references[step.source % references.length];
  const changes = Array.isArray(target) ? ARRAY_CHANGES : OBJECT_CHANGES;
  const change = changes[step.choice % (changes.length + 3)] ?? rebuildMember;
  return change(target, { ...step, values: clone(step.values), other, copy });
}

/** Adds every container to the references, which keep those that have since been removed. */
function hold(value, references) {
  if (!isContainer(value)) return;
  if (!references.includes(value)) references.push(value);
  for (const member of Object.values(value)) hold(member, references);
}

function expectRoomIsExact(state) {
  const room = MAX_BYTES - JSON.stringify({ ...state, padding: "" }).length;
  expect(() => (state.padding = "x".repeat(room + 1))).toThrow(StateLimitError);
  state.padding = "x".repeat(room);
}

it("behaves like a plain object, through held references, with patches that rebuild it", async () => {
  const steps = fc.array(step, { maxLength: 40, size: "max" });
  const property = fc.property(data, steps, (initial, steps) => {
    const { state, take } = track(initial, MAX_BYTES);
    const model = clone(initial);
    const held = [];
    const heldInModel = [];
    let follower = initial;

    for (const step of steps) {
      // Reading an item refreshes its position, so some writes must come without a read before.
      if (step.endsTurn || held.length === 0) {
        follower = oracle(follower, take());
        expect(JSON.stringify(follower)).toBe(JSON.stringify(model));
        hold(state, held);
        hold(model, heldInModel);
      }
      const result = perform(held, step, (value) => value);
      expect(JSON.stringify(result)).toBe(JSON.stringify(perform(heldInModel, step, clone)));
    }
    expect(JSON.stringify(oracle(follower, take()))).toBe(JSON.stringify(model));
    expect(JSON.stringify(held)).toBe(JSON.stringify(heldInModel));
    expectRoomIsExact(state);
  });
  await fc.assert(property, { seed: 4, numRuns: 500 });
});

it("goes on tracking correctly through references held across a restore", async () => {
  const property = fc.property(data, data, fc.array(step), (initial, restored, steps) => {
    const { tracker, state } = track(initial, MAX_BYTES);
    const held = [];
    hold(state, held);
    state.pending = 1;
    tracker.restore(clone(restored));
    expect(JSON.stringify(state)).toBe(JSON.stringify(restored));

    for (const step of steps) perform(held, step, (value) => value);
    expect(JSON.stringify(oracle(restored, tracker.takePatch()))).toBe(JSON.stringify(state));
    expectRoomIsExact(state);
  });
  await fc.assert(property, { seed: 5, numRuns: 200 });
});
