import { setImmediate as nextPass } from "node:timers/promises";
import { expect, it, vi } from "vitest";
import { staggered } from "../../src/server/staggered-starts.js";
import { callerAgent } from "../access/support.js";
import { until } from "../support/wire.js";
import { HAS_PRLIMIT, serveCapped } from "./support.js";

it("starts executors in different passes, each with what it was sent meanwhile", async () => {
  const links = {};
  const start = staggered((name) => (links[name] = { send: vi.fn(), stop: vi.fn() }));
  const [first, second, third] = ["first", "second", "third"].map((name) => start(name, {}));
  third.send("early");
  second.stop();
  await nextPass();
  expect(Object.keys(links)).toEqual(["first"]);

  await until(() => links.third);
  third.send("late");
  first.stop();
  expect(Object.keys(links)).toEqual(["first", "third"]);
  expect(links.third.send.mock.calls).toEqual([["early"], ["late"]]);
  expect(links.first.stop).toHaveBeenCalledOnce();
});

it.runIf(HAS_PRLIMIT)("fails only the turn when no process can be started for it", async () => {
  const server = await serveCapped(await callerAgent());
  // The executor that loaded the agent goes with the first server.
  await server.crash();
  const stream = await server.operator.listen("ws");
  server.setLimit("nofile", 10);
  stream.send({ text: "Hello" });
  expect(await stream.heard("BRANCH_RUN_COMPLETED")).toMatchObject({
    errorType: "ExecutorCrashError",
    errorMessage: expect.stringContaining("Check its resource limits"),
  });

  server.setLimit("nofile", 1000);
  expect((await server.operator.turn("Hello")).at(-1).errorType).toBeUndefined();
});
