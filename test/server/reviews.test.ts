import { describe, expect, it } from "vitest";
import { permission, request } from "../support/wire.js";
import { start } from "./fixtures.js";

describe("a review", () => {
  const REVIEWED = `export default class {
    @OnEvent("user_message") async text({ payload }, ctx) {
      const timeoutMs = payload.text === "hurry" ? 30 : undefined;
      await ctx.emit("asked", await ctx.requestReview({ role: "finance", name: "refund", arguments: { sum: 5 }, timeoutMs }));
    }
    @OnEvent("review") decided(event, ctx) { return ctx.emit("decided", { from: event.from, ...event.payload }); }
  }`;
  const listed = async (server, query = "") =>
    (await request(`${server.url}/requests${query}`)).body;
  const decide = async (server, id, decision) =>
    (await request(`${server.url}/requests/${id}/decision`, "POST", decision)).body.status;

  it("is listed for its role across a restart, and its one decision arrives as an input", async () => {
    const { server, chat } = await start(REVIEWED);
    const [{ requestId }] = (await chat.turn()).emitted;
    await server.restart();
    const review = { requestId, role: "finance", name: "refund", arguments: { sum: 5 } };
    expect(await listed(server, "?role=finance")).toMatchObject([{ ...review, sessionId: "s" }]);
    expect(await listed(server, "?role=legal")).toEqual([]);
    expect((await chat.respond(permission({ permissionId: requestId }, true))).accepted).toBe(
      false,
    );

    const decision = { approved: true, reason: "Fair." };
    const statuses = await Promise.all([1, 2].map(() => decide(server, requestId, decision)));
    expect(statuses.sort()).toEqual(["accepted", "alreadyResolved"]);
    expect((await chat.logged("decided")).payload).toEqual({
      ...review,
      ...decision,
      from: "operator",
      expired: false,
    });
    expect(await listed(server)).toEqual([]);
    expect(await decide(server, requestId, { approved: false })).toBe("alreadyResolved");
    expect(await chat.get("runs")).toHaveLength(2);
  });

  it("counts as refused at its deadline", async () => {
    const { server, chat } = await start(REVIEWED);
    const [{ requestId }] = (await chat.turn("hurry")).emitted;
    expect((await chat.logged("decided")).payload).toMatchObject({
      approved: false,
      expired: true,
    });
    expect(await listed(server)).toEqual([]);
    expect(await decide(server, requestId, { approved: true })).toBe("timedOut");
  });

  it("goes with its session", async () => {
    const { server, chat } = await start(REVIEWED);
    const [{ requestId }] = (await chat.turn()).emitted;
    await request(`${server.url}/sessions/s`, "DELETE");
    expect(await listed(server)).toEqual([]);
    expect(await decide(server, requestId, { approved: true })).toBe("notFound");
  });
});
