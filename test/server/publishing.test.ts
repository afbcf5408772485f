import { describe, expect, it } from "vitest";
import { serveKillable } from "../support/killable.js";
import { agentFolder, onMessage, serve } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { conversation, ofType } from "../support/wire.js";
import { agentWith, start } from "./fixtures.js";
import { serveWithUsers } from "./with-users.js";

const TICKET = {
  type: "object",
  properties: { id: { type: "string" }, priority: { type: "number", default: 3 } },
  required: ["id"],
};

const PUBLISHER = onMessage(`await ctx.publish("opened", JSON.parse(input.text));`);

const handling = (type, before = "") =>
  agentWith(`@OnEvent("${type}") async handle({ payload }, ctx) {
    ${before};
    await ctx.emit("got", [ctx.caller.kind, ctx.caller.id, payload]);
  }`);

const subscriber = (id, config = {}, before = "") =>
  agentFolder(handling("opened", before), { id, subscribes: ["agent:opened"], ...config });

const received = async (chat) =>
  ofType(await chat.history(), "got").map(({ from, payload }) => [from, ...payload]);

describe("a published event", () => {
  it("reaches each subscriber once, though the server dies in both agents' turns", async () => {
    const service = await upstream();
    const publisher = onMessage(`
      await ctx.publish("opened", 1);
      await ctx.emit("opened", "for clients only");
      await fetch("${service.url}/hold-publisher");`);
    const server = await serveKillable(
      agentFolder(publisher, service.allowed),
      subscriber("billing", service.allowed, `await fetch("${service.url}/hold-subscriber")`),
      subscriber("audit"),
      subscriber("deaf", { subscribes: ["billing:opened"] }),
    );
    const chat = conversation(server);
    await chat.send("go");
    await service.received("/hold-publisher");
    await server.crash();
    (await service.received("/hold-publisher", 2)).response.end();
    await service.received("/hold-subscriber");
    await server.crash();
    service.release();

    await chat.turn({ text: "last" });
    await expect.poll(async () => (await received(chat)).length).toBe(4);
    const once = [
      ["billing", "agent", "agent", 1],
      ["audit", "agent", "agent", 1],
    ];
    expect(await received(chat)).toEqual([...once, ...once]);
    expect(ofType(await chat.history(), "BRANCH_RUN_STARTED")).toHaveLength(6);
  });

  it("stops going round a cycle, and the branch carries on", async () => {
    const source = agentWith(`
      async onMessage(ctx, { text }) { if (text === "go") await ctx.publish("ping"); }
      @OnEvent("ping") async ping(_event, ctx) { await ctx.publish("ping"); }`);
    const { chat } = await start(source, { subscribes: ["agent:ping"] });
    for (const round of [1, 2]) {
      await chat.turn("go");
      const failures = async () =>
        ofType(await chat.history(), "BRANCH_RUN_COMPLETED").flatMap((end) => end.errorType ?? []);
      await expect.poll(failures).toEqual(Array(round).fill("HopLimitError"));
      expect(ofType(await chat.history(), "ping")).toHaveLength(16 * round);
    }
  });

  it("cannot be forged by a client", async () => {
    const server = await serve(agentFolder(PUBLISHER), subscriber("billing"));
    const billing = conversation(server, { agentId: "billing" });
    for (const type of ["opened", "agent:opened"]) {
      expect((await billing.post("inputs", { type, payload: {}, from: "agent" })).status).toBe(403);
    }
  });

  it("must be declared, if the agent declares any", async () => {
    const { chat } = await start(onMessage("await ctx.publish(input.text);"), {
      publishes: ["closed"],
    });
    expect((await chat.attempt("opened")).outcome).toContain('"opened" is not under publishes');
  });
});

describe("a payload's schema", () => {
  it("fails the publisher that breaks its own, but not one that a subscriber's refuses", async () => {
    const server = await serve(
      agentFolder(PUBLISHER, { events: { opened: { schema: TICKET } } }),
      subscriber("picky", { events: { opened: { schema: { type: "number" } } } }),
      subscriber("billing"),
    );
    const chat = conversation(server);
    expect((await chat.attempt("{}")).outcome).toContain("payload.id");
    await chat.turn('{ "id": "t1" }');
    await chat.logged("got");
    expect(await received(chat)).toEqual([
      ["billing", "agent", "agent", { id: "t1", priority: 3 }],
    ]);
    expect(server.logs).toContainEqual(
      expect.objectContaining({ agentId: "picky", text: expect.stringContaining("not delivered") }),
    );
  });

  it("refuses a client's event before it is stored, and fills in defaults", async () => {
    const { chat } = await start(handling("ticket"), { events: { ticket: { schema: TICKET } } });
    const { body } = await chat.post("inputs", { type: "ticket", payload: { id: 1 } });
    expect(body).toMatchObject({ status: 400, title: expect.stringContaining("payload.id") });
    const { emitted } = await chat.turn({ type: "ticket", payload: { id: "t1" } });
    expect(emitted).toEqual([["user", "dev", { id: "t1", priority: 3 }]]);
    expect(await chat.get("runs")).toHaveLength(1);
  });
});

it("takes an operator's event only from an operator, even by way of a fork", async () => {
  const source = handling("paid", `await ctx.sendMessage("Thanks")`);
  const { operator, user } = await serveWithUsers(
    agentFolder(source, { events: { paid: { from: "operator" } } }),
  );
  const ids = { agentId: "agent", sessionId: (await user.createSession()).id };
  const chat = user.chat.session(ids);
  await expect(chat.sendEvent("paid")).rejects.toThrow("Only an operator");
  await chat.waitForRun((await operator.chat.session(ids).sendEvent("paid")).runtimeRunId);

  const [thanks] = await user.getBranchMessages(ids.sessionId, "main");
  expect(ofType(await chat.getBranchEvents(), "got")[0].payload[0]).toBe("operator");
  await expect(chat.regenerate(thanks.id)).rejects.toThrow("a user's input");
});
