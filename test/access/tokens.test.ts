import { describe, expect, it, onTestFinished, vi } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { agentFolder, onMessage } from "../support/server.js";
import { until } from "../support/wire.js";
import { callerAgent, payloadOf, refusalOf, serveSecured } from "./support.js";

const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

describe("a user's token", () => {
  it("gives the agent its user and claims, and outlives a restart", async () => {
    const server = await serveSecured({ agents: [await callerAgent()] });
    const user = await server.user("a", { claims: { plan: "pro" }, roles: ["staff"] });
    await server.restart();
    const claims = { plan: "pro", roles: ["staff"] };
    expect(payloadOf(await user.turn("hi"), "caller")).toEqual({ kind: "user", id: "a", claims });
    expect((await user.call("GET", "/sessions")).body).toMatchObject([{ id: "s", userId: "a" }]);
  });

  it("is refused if it was altered, is not signed, or is from another server", async () => {
    const [server, elsewhere] = [await serveSecured(), await serveSecured()];
    const [header, payload, signature] = (await server.user("a")).credential.split(".");
    const tokens = [
      [header, encode({ iss: "dormer", sub: "b", exp: 2 ** 33 }), signature].join("."),
      [encode({ alg: "none" }), payload, ""].join("."),
      (await elsewhere.user("a")).credential,
      "a.b.c",
    ];
    for (const token of tokens) {
      const answer = await server.as(token).call("GET", "/sessions");
      expect(refusalOf(answer)).toBe("401 InvalidCredentials");
      expect(answer.headers.get("www-authenticate")).toBe("Bearer");
    }
  });

  it("is not made for an operator's id, with reserved or large claims, or for ever", async () => {
    const { operator } = await serveSecured();
    for (const fault of [
      { userId: "operator:admin" },
      { claims: { sub: "b" } },
      { claims: { roles: ["staff"] } },
      { claims: { note: "x".repeat(1024) } },
      { roles: Array(200).fill("staff") },
      { expiresIn: "400d" },
    ]) {
      const answer = await operator.call("POST", "/tokens", { userId: "a", ...fault });
      expect(refusalOf(answer)).toBe("400 InvalidRequest");
    }
  });

  it("lets its user see and decide the reviews of its roles, and no others", async () => {
    const source = `export default class {
      @OnEvent("user_message") ask({ payload }, ctx) {
        return ctx.requestReview({ role: payload.text, name: "refund" });
      }
      @OnEvent("review") decided(event, ctx) { return ctx.emit("decider", ctx.caller.id); }
    }`;
    const server = await serveSecured({ agents: [agentFolder(source)] });
    const customer = await server.user("customer");
    const clerk = await server.user("clerk", { roles: ["finance"] });
    for (const role of ["finance", "legal"]) await customer.turn(role);
    const listed = async (caller, query = "") =>
      (await caller.call("GET", `/requests${query}`)).body;
    const decide = async (caller, { requestId }) =>
      (await caller.call("POST", `/requests/${requestId}/decision`, { approved: true })).body
        .status;

    const [finance, legal] = await listed(server.operator);
    expect(await listed(clerk)).toEqual([finance]);
    expect(await listed(clerk, "?role=legal")).toEqual([]);
    expect(await listed(customer)).toEqual([]);
    expect(await decide(customer, finance)).toBe("notFound");
    expect(await decide(clerk, legal)).toBe("notFound");
    expect(await decide(clerk, finance)).toBe("accepted");
    expect(await until(async () => payloadOf(await customer.events(), "decider"))).toBe("clerk");
    expect((await clerk.call("GET", "/sessions/s")).status).toBe(404);
  });
});

describe("when a token expires", () => {
  /** No token expires during `work`, however long it takes. */
  async function withClockStopped(work) {
    vi.setSystemTime(Date.now());
    try {
      return await work();
    } finally {
      vi.useRealTimers();
    }
  }

  it("its streams end, and it is refused", async () => {
    const server = await serveSecured({ agents: [await callerAgent()] });
    const [user, ...streams] = await withClockStopped(async () => {
      const brief = await server.user("a", { expiresIn: 1000 });
      return Promise.all([brief, brief.listen("sse"), brief.listen("ws")]);
    });
    const lasting = await (await server.user("a", { expiresIn: "365d" })).listen("ws");
    await until(() => streams.every(({ isClosed }) => isClosed));
    expect(refusalOf(await user.call("GET", "/sessions"))).toBe("401 TokenExpired");
    expect(lasting.isClosed).toBe(false);
  });

  it("our client resumes with a fresh one in mid-reply, on both transports", async () => {
    const source = onMessage(`
      const message = await ctx.sendMessage();
      for (let count = 0; count < 25; count++) { await message.streamToken(count + " "); await sleep(100); }`);
    const server = await serveSecured({ agents: [agentFolder(source)] });
    const reply = Array.from({ length: 25 }, (_, count) => `${count} `).join("");

    async function connectOver(transport) {
      let latest;
      async function token() {
        if (!latest || Date.parse(latest.expiresAt) <= Date.now()) {
          const expiresIn = latest ? "1h" : 1000;
          latest = (await server.operator.call("POST", "/tokens", { userId: "a", expiresIn })).body;
        }
        return latest.token;
      }
      const client = new AgentClient({ baseUrl: server.url, transport, token });
      const errors = [];
      client.onError((error) => errors.push(error));
      const chat = client.chat.session({
        agentId: "agent",
        sessionId: transport,
        branchId: "main",
      });
      onTestFinished(() => chat.dispose());
      const conversation = await chat.watch();
      const first = latest.token;
      return async () => {
        await chat.waitForRun((await chat.submitText("Count")).runtimeRunId);
        expect(conversation.messages.map(({ text }) => text)).toEqual(["Count", reply]);
        expect(latest.token).not.toBe(first);
        expect(errors).toEqual([]);
      };
    }
    const talks = await withClockStopped(() => Promise.all(["sse", "websocket"].map(connectOver)));
    await Promise.all(talks.map((talk) => talk()));
  });
});
