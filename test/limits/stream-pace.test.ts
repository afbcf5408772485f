import { setImmediate as nextPass } from "node:timers/promises";
import { expect, it } from "vitest";
import { StreamPace } from "../../src/engine/log/stream-pace.js";
import { FakeClock } from "../../src/testing/fake-clock.js";

/** The commits of 1,000 streams that always have text, where each stream's takes `costMs`. */
async function commitsOf(costMs) {
  const time = new FakeClock(1000);
  let due = [];
  const pace = new StreamPace(time.view(), (stream) => due.push(stream));
  for (let stream = 0; stream < 1000; stream++) pace.add(stream);
  const commits = [];
  while (commits.length < 12) {
    const streams = due;
    due = [];
    commits.push({ at: time.now, streams });
    time.now += streams.length * costMs;
    pace.noteCommit();
    await nextPass();
    for (const stream of streams) pace.add(stream);
    time.fireNext(Infinity);
  }
  return commits;
}

it("commits a lone stream's text at once", () => {
  const time = new FakeClock(1000);
  const committed = [];
  const pace = new StreamPace(time.view(), () => committed.push(time.now));
  for (; time.now < 1003; time.now++) pace.add("stream");
  expect(committed).toEqual([1000, 1001, 1002]);
});

it("commits a crowd of streams 200 at a time, and each in its turn", async () => {
  const commits = await commitsOf(0.01);
  expect(Math.max(...commits.map(({ streams }) => streams.length))).toBe(200);
  const order = commits.flatMap(({ streams }) => streams);
  expect(order).toEqual(order.map((_, index) => index % 1000));
});

it.each([
  { costMs: 0.01, perMs: 15 },
  { costMs: 1 / 30, perMs: 10 },
  { costMs: 0.2, perMs: 4 },
])("commits $perMs streams a millisecond if each takes $costMs ms", async ({ costMs, perMs }) => {
  const [before, last] = (await commitsOf(costMs)).slice(-2);
  expect(before.streams.length / (last.at - before.at)).toBeCloseTo(perMs);
});
