/** The random work of the model-based test. Few names, so that steps often meet. */
import * as fc from "fast-check";
import { event, note } from "./fixtures.js";

export const NAMES = ["m", "m\0", "\ud800"];
export const BUNDLES = ["one", "two"];
export const CUBBIES = ["c", "c\0"];

const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const few = (arbitrary) => fc.array(arbitrary, { maxLength: 2 });

const id = fc.constantFrom("a", "b", "c\0");
/** Taken modulo the number of branches that exist. */
const pick = fc.nat(11);
const name = fc.constantFrom(...NAMES);
const cubby = fc.constantFrom(...CUBBIES);
const time = fc.integer({ min: 0, max: 20 });
const text = fc
  .tuple(fc.string({ unit: "binary", maxLength: 4 }), fc.constantFrom(1, 1, 1, 50, 2000))
  .map(([part, times]) => part.repeat(times));
const lines = fc.array(fc.oneof(text.map(event), text.map(note)), { maxLength: 3 });
const metadata = fc.dictionary(fc.constantFrom("x", "y"), fc.constantFrom("1", "2"), {
  noNullPrototype: true,
});
const pageTexts = fc.dictionary(fc.constantFrom("1", "2", "3", "9"), text);
const summary = fc.record({
  lastActivity: time,
  messageCount: fc.nat(),
  wakeAt: fc.option(time, { freq: 2 }),
  pinnedBundle: fc.option(fc.constantFrom(...BUNDLES), { freq: 2 }),
});
const append = fc.record({
  pick,
  records: lines,
  summary,
  journal: fc.option(fc.record({ keep: optional(fc.nat(5)), lines }), { nil: undefined }),
  marks: few(fc.tuple(name, text)),
  snapshotBody: optional(text.map(note)),
  checkpoints: few(fc.record({ cubby, pageTexts })),
  blobs: few(fc.tuple(name, text)),
  removedBlobs: few(name),
});
const receipt = fc.record({ pick, scope: name, call: name, result: text, keepScopes: few(name) });

const step = (weight, action, fields = {}) => ({
  weight,
  arbitrary: fc.record({ action: fc.constant(action), ...fields }),
});

export const anyStep = fc.oneof(
  step(4, "create", { id, userId: fc.constantFrom("u", "v"), time, metadata }),
  step(3, "fork", { pick, id: name, time, summary }),
  step(14, "commit", { appends: fc.array(append, { maxLength: 4 }), isDiskFull: fc.boolean() }),
  step(2, "update", { id, time, metadata }),
  step(1, "rename", { pick, name: text }),
  step(2, "setValue", { sessionId: optional(id), name, value: optional(text) }),
  step(3, "writeShared", { cubby, isStale: fc.boolean(), pageTexts, receipt: optional(receipt) }),
  step(1, "delete", { id }),
  step(2, "deleteBranches", { picks: few(pick) }),
  step(1, "release", { pick }),
  step(1, "prune"),
  step(3, "restart", { isCrash: fc.boolean() }),
);

export const anyLimits = fc.record({
  branchBytes: fc.constantFrom(1, 200, 1e6),
  tailBytes: fc.constantFrom(1, 4000, 1e6),
  branches: fc.constantFrom(1, 2, 100),
  stepBytes: fc.constantFrom(1, 1e6),
});
