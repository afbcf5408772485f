import { setImmediate as nextPass } from "node:timers/promises";
import { expect, it } from "vitest";
import { Slots } from "../../src/sandbox/slots.js";

/** Commands that run until `end` is called. */
function commands() {
  const slots = new Slots();
  const started = [];
  const add = (userId, signal = new AbortController().signal) =>
    slots.run({ userId, signal }, () => new Promise((end) => started.push({ userId, end })));
  return { add, started };
}

it("runs 8 of a user's commands at once, and lets other users pass those that wait", async () => {
  const { add, started } = commands();
  for (let count = 0; count < 50; count++) void add("greedy");
  void add("modest");
  await nextPass();
  expect(started.map(({ userId }) => userId)).toEqual([...Array(8).fill("greedy"), "modest"]);
});

it("runs 32 in all, and gives a freed slot to the first that still wants it", async () => {
  const { add, started } = commands();
  for (let count = 0; count < 32; count++) void add(`user-${count}`);
  const stop = new AbortController();
  const stopped = add("stopped", stop.signal);
  void add("next");
  void add("last");
  stop.abort();
  await expect(stopped).rejects.toMatchObject({ name: "AbortError" });
  expect(started).toHaveLength(32);

  started[0].end();
  await nextPass();
  expect(started.slice(32).map(({ userId }) => userId)).toEqual(["next"]);
});
