import { setImmediate as nextPass } from "node:timers/promises";
import { describe, expect, it, vi } from "vitest";
import { Line } from "../../src/engine/line.js";
import { SYSTEM } from "../../src/engine/principal.js";
import { Refusal } from "../../src/engine/refusal.js";
import { Executor } from "../../src/executor/executor.js";
import { systemClock } from "../../src/protocol/clock.js";
import { callerAgent, chatPath, serveSecured } from "../access/support.js";
import { ofType, until } from "../support/wire.js";
import { replying, start } from "../testing/support.js";

/** An engine on a fake clock, with an awake agent and a second one, "other". */
async function setUp() {
  const Echo = replying((_, { text }) => text);
  const agent = await start(Echo, {
    config: { id: "echo" },
    others: [{ agent: Echo, config: { id: "other" } }],
  });
  await agent.send("Wake up");
  const { world } = agent.harness;
  let sessions = 0;
  const submit = (agentId = "echo") =>
    world.engine.conversations.submit(
      { principal: SYSTEM, agentId, sessionId: `s${sessions++}`, branchId: "main" },
      { type: "USER_TEXT_INPUT", text: "Hello" },
    );
  const offer = (count) => Promise.all(Array.from({ length: count }, () => submit()));
  const turnCounts = () => world.engine.branches.all().map(({ log }) => log.ledger.turnCount);
  return { world, submit, offer, turnCounts };
}

/** The agent's executor hears nothing until the result is called. */
function stallExecutor(world) {
  const executor = world.executors.at(-1);
  const spies = [
    vi.spyOn(executor, "flush").mockImplementation(() => {}),
    vi.spyOn(executor, "hasWork", "get").mockReturnValue(false),
  ];
  return () => {
    for (const spy of spies) spy.mockRestore();
    executor.flush();
  };
}

const OVERLOADED = { code: "Overloaded" };

describe("an executor that is behind", () => {
  it("takes a burst, refuses its own agent's inputs if it lasts, and recovers", async () => {
    const { world, submit, offer, turnCounts } = await setUp();
    const resume = stallExecutor(world);
    await Promise.all([offer(1100), world.advance(500)]);
    await Promise.all([submit(), world.advance(200)]);

    await expect(submit()).rejects.toMatchObject(OVERLOADED);
    await Promise.all([submit("other"), world.settle()]);

    resume();
    await world.settle();
    await Promise.all([submit(), world.settle()]);
    expect(turnCounts()).toEqual(Array(1 + 1100 + 3).fill(1));
    expect(world.engine.branches.all().filter(({ turn }) => turn)).toEqual([]);
  });

  it("refuses none of 1,000 clients that each await their turn, however slow it is", async () => {
    const { world, submit, offer } = await setUp();
    stallExecutor(world);
    await Promise.all([offer(999), world.advance(900)]);
    await Promise.all([submit(), world.settle()]);
    await expect(submit()).rejects.toMatchObject(OVERLOADED);
  });
});

it("refuses inputs while the store is behind, and takes them again afterwards", async () => {
  const { world, submit, offer } = await setUp();
  const { createSession } = world.store;
  let resume;
  const resumed = new Promise((resolve) => (resume = resolve));
  vi.spyOn(world.store, "createSession").mockImplementation((...values) =>
    resumed.then(() => createSession(...values)),
  );
  const accepted = offer(1000);
  world.time.now += 700;
  await expect(submit("other")).rejects.toMatchObject(OVERLOADED);

  resume();
  await Promise.all([accepted, world.settle()]);
  await Promise.all([submit(), world.settle()]);
});

it("answers 503 with Retry-After when overloaded, and still serves reads", async () => {
  const server = await serveSecured({ agents: [await callerAgent()] });
  const user = await server.user("ann");
  const input = { text: "Hello" };
  await user.call("POST", `${chatPath()}/inputs`, input);
  vi.spyOn(Line.prototype, "requireRoom").mockImplementationOnce(() => {
    throw new Refusal("Overloaded", "Too much.");
  });
  expect((await user.call("GET", `${chatPath()}/runs`)).status).toBe(200);
  const { status, headers } = await user.call("POST", `${chatPath()}/inputs`, input);
  expect([status, headers.get("retry-after")]).toEqual([503, "1"]);
  expect((await user.call("POST", `${chatPath()}/inputs`, input)).status).toBe(202);
});

it("takes inputs again on a WebSocket that has rested", async () => {
  const server = await serveSecured({ agents: [await callerAgent()] });
  const stream = await (await server.user("ann")).listen("ws");
  vi.spyOn(Line.prototype, "requireRoom").mockImplementationOnce(() => {
    throw new Refusal("Overloaded", "Too much.");
  });
  await until(() => {
    stream.send({ text: "Hello" });
    return ofType(stream.frames, "BRANCH_RUN_COMPLETED").length > 0;
  });
  expect(ofType(stream.frames, "INPUT_REJECTED")[0]).toMatchObject({ status: 503, ...OVERLOADED });
});

it.each([
  { computeMs: 0, inFirstPass: 32 },
  { computeMs: 2, inFirstPass: 3 },
  { computeMs: 50, inFirstPass: 1 },
])(
  "begins a crowd of handlers of $computeMs ms over several passes, so that running ones go on",
  async ({ computeMs, inFirstPass }) => {
    const ids = Array.from({ length: 200 }, (_, id) => id);
    const begun = [];
    const executor = new Executor({
      clock: { ...systemClock, now: () => begun.length * computeMs },
      outputLimitBytes: 1000,
      evaluate: ({ id }) => ({ handler: () => void begun.push(id) }),
      write() {},
      onPause() {},
    });
    executor.receive(
      ids.flatMap((id) => [
        ["open", id, {}],
        ["begin", id, { tag: "t", seed: "s", now: 0 }, "handler", {}],
      ]),
    );
    await nextPass();
    expect(begun).toHaveLength(inFirstPass);
    await until(() => begun.length === ids.length);
    expect(begun).toEqual(ids);
  },
);
