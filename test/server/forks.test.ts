import { describe, expect, it } from "vitest";
import { ofType, permission } from "../support/wire.js";
import { branchOn, chatOf } from "./forks-support.js";

describe("a fork", () => {
  it("has its source's messages, state and SQL as of a message, and then goes its own way", async () => {
    const { server, main } = await chatOf("a", "b", "c");
    const fork = await main.forkAfter("fork", 3);
    expect(await fork.messages()).toEqual((await main.messages()).slice(0, 4));
    expect((await fork.get("state")).state).toEqual({ notes: ["a", "b"] });
    expect(await fork.get("runs")).toEqual([]);
    expect(await fork.say("x")).toBe("a,b,x = a,b,x");
    expect(await main.say("d")).toBe("a,b,c,d = a,b,c,d");

    const later = await fork.forkAfter("later", -1);
    const earlier = await fork.forkAfter("earlier", 1);
    const unanswered = await fork.forkAfter("unanswered", 4);
    await server.restart();
    expect(await later.say("y")).toBe("a,b,x,y = a,b,x,y");
    expect(await earlier.say("y")).toBe("a,y = a,y");
    expect(await unanswered.say("y")).toBe("a,b,y = a,b,y");
  });

  it("inherits no open turn, question or queue, and leaves them to its source", async () => {
    const { main } = await chatOf("a");
    const runId = await main.send("wait");
    const question = await main.logged("PERMISSION_REQUEST");
    const queuedId = await main.send({ type: "poke" });
    const fork = await main.forkAfter("fork", -1);

    expect((await fork.messages()).at(-1)).toMatchObject({
      text: "a,wait = a,wait",
      status: "stopped",
    });
    expect(ofType(await fork.history(), "AGENT_REQUEST_CANCELLED")).toHaveLength(1);
    expect(await fork.get("runs/active")).toBeFalsy();
    expect(await fork.respond(permission(question, true))).toMatchObject({ status: "notFound" });
    expect(await fork.say("x")).toBe("a,wait,x = a,wait,x");
    expect(await fork.texts()).not.toContain("poked");

    await main.respond(permission(question, true));
    expect((await main.completed(runId)).said).toEqual(["a,wait = a,wait!"]);
    expect((await main.completed(queuedId)).said).toEqual(["poked"]);
  });

  it("marks a message as stopped only if it cuts that message short", async () => {
    const { main } = await chatOf("twice", "overlap");
    const last = async (fork) => (await fork.messages()).at(-1);
    expect((await last(await main.forkAfter("whole", 1))).status).toBeUndefined();
    expect(await last(await main.forkAfter("cut", 4))).toMatchObject({
      text: "twice,overlap = twice,overlap",
      status: "stopped",
    });
  });

  it.each(["sse", "ws"])("streams over %s from any cursor, and only its own", async (transport) => {
    const { server, main } = await chatOf("a", "b");
    const fork = await (await main.forkAfter("parent", 3)).forkAfter("fork", 3);
    await server.restart();
    const { sequenceNumber: head } = fork.body;
    const cursors = [0, 5, head - 1, head];
    const streams = await Promise.all(
      cursors.map((after) => fork.listen(transport, `?after=${after}`)),
    );
    await main.say("elsewhere");
    const { runId } = await fork.turn("x");
    const events = await fork.history();
    expect(events.map((event) => event.sequenceNumber)).toEqual(
      events.map((_, index) => index + 1),
    );
    expect(new Set(events.map((event) => event.branchId))).toEqual(new Set(["fork"]));
    for (const [index, after] of cursors.entries()) {
      await streams[index].heardEnd(runId);
      const logged = streams[index].frames.filter((frame) => frame.sequenceNumber);
      expect(logged).toEqual(events.slice(after));
    }
    expect(await fork.history(`?before=${head + 3}&limit=9`)).toEqual(
      events.slice(head - 7, head + 2),
    );
  });
});

describe("sending a turn again", () => {
  it("edits or regenerates any message, the first included", async () => {
    const { main } = await chatOf("a", "b");
    const edited = await main.forkBefore("edited", 2, { resend: { text: "B" } });
    expect(await edited.texts()).toEqual(["a", "a = a", "B", "a,B = a,B"]);
    const again = await edited.forkBefore("again", 3, { resend: {} });
    expect(await again.texts()).toEqual(await edited.texts());
    const first = await again.forkBefore("first", 0, { resend: { text: "A" } });
    expect(await first.texts()).toEqual(["A", "A = A"]);
    expect(await (await main.forkBefore("blank", 1)).say("z")).toBe("z = z");
    expect(await main.texts()).toEqual(["a", "a = a", "b", "a,b = a,b"]);
  });

  it("keeps the versions of one message side by side, however often it is edited", async () => {
    const { main } = await chatOf("a", "b");
    let branch = main;
    for (const text of ["v1", "v2", "v3"])
      branch = await branch.forkBefore(text, 2, { resend: { text } });
    const siblings = (await branch.call("GET", "/siblings")).body;
    expect(siblings.map(({ id }) => id)).toEqual(["main", "v1", "v2", "v3"]);
  });

  it("is refused, and makes no branch, where it makes no sense", async () => {
    const { server, main } = await chatOf("a");
    await main.turn({ type: "poke" });
    const [user, , poked] = (await main.messages()).map(({ id }) => id);
    const refusals = [
      [{}, /either fromMessageId or beforeMessageId/],
      [{ fromMessageId: user, beforeMessageId: user }, /either/],
      [{ fromMessageId: "unknown" }, /ForkMessageNotPresent/],
      [{ beforeMessageId: `${user}0` }, /ForkMessageNotPresent/],
      [{ fromMessageId: user, resend: {} }, /goes with beforeMessageId/],
      [{ beforeMessageId: poked, resend: { text: "x" } }, /has no text/],
    ];
    for (const [sent, why] of refusals) {
      const { status, body } = await main.post("fork", { ...sent, newBranchId: "fork" });
      expect([status, JSON.stringify(body)]).toEqual([400, expect.stringMatching(why)]);
    }
    expect((await branchOn(server, "fork").call("GET")).status).toBe(404);
    expect(await (await main.forkBefore("fork", 2, { resend: {} })).texts()).toEqual(
      await main.texts(),
    );
  });
});
