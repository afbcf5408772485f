import { describe, expect, it } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { serveKillable } from "../support/killable.js";
import { agentFolder, onMessage } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { permission } from "../support/wire.js";
import { agentWith, start } from "./fixtures.js";
import { serveWithUsers } from "./with-users.js";

const CONFIG = {
  config: { voice: { tone: "dry", pace: 1 } },
  settings: [
    { key: "limit", type: "number", default: 5 },
    { key: "language", type: "string", default: "en", userWritable: true },
    { key: "ownKey", type: "secret", userWritable: true },
    { key: "apiKey", type: "secret" },
  ],
};

const SHOWING = onMessage(
  `await ctx.emit("config", ctx.config); await ctx.emit("settings", ctx.settings);`,
);

async function configurable(source, config = CONFIG, serveAgent?) {
  const started = await start(source, config, serveAgent);
  const client = () => new AgentClient(started.server.url);
  const configure = (changes, sessionId?) => client().updateConfig("agent", changes, sessionId);
  return { ...started, client, configure };
}

describe("config", () => {
  it("is the defaults, then the operator's, then the session's, also after a restart", async () => {
    const { server, chat, open, configure } = await configurable(SHOWING);
    await chat.turn();
    await configure({ voice: { tone: "warm" }, limit: 6, apiKey: "for all" });
    await configure({ voice: { pace: 2 }, limit: 7, apiKey: "for one" }, "s");
    await server.restart();

    expect((await chat.turn()).emitted).toEqual([
      { voice: { tone: "warm", pace: 2 }, limit: 7, language: "en" },
      { limit: 7, language: "en", apiKey: "for one" },
    ]);
    const forAll = { limit: 6, language: "en", apiKey: "for all" };
    expect((await open("other").turn()).emitted[1]).toEqual(forAll);
    await configure({ limit: null, apiKey: null }, "s");
    expect((await chat.turn()).emitted[1]).toEqual(forAll);
  });

  it("goes with its session", async () => {
    const { chat, client, configure } = await configurable(SHOWING);
    await chat.turn();
    await configure({ limit: 7, apiKey: "k" }, "s");
    await client().deleteSession("s");
    await expect(configure({ limit: 8 }, "s")).rejects.toMatchObject({ code: "NOT_FOUND" });
    expect((await chat.turn()).emitted[1]).toEqual({ limit: 5, language: "en" });
  });

  it("refuses all of a change that is wrong in part, and loses none of several at once", async () => {
    const { client, configure } = await configurable(SHOWING);
    await expect(configure({ fine: 1, limit: "7" })).rejects.toThrow('"limit" must be a number');
    await expect(configure({ apiKey: { a: 1 } })).rejects.toThrow('"apiKey" must be a string');
    await expect(configure({ big: "x".repeat(300_000) })).rejects.toThrow("bytes at most");
    await Promise.all(["a", "b", "__proto__"].map((key) => configure({ [key]: 1 })));
    const { values } = await client().getConfig("agent");
    expect(Object.keys(values).sort()).toEqual(expect.arrayContaining(["a", "b"]));
    expect(values).not.toHaveProperty("fine");
  });

  it("fails turns until a required setting has a value of its type", async () => {
    const requiring = (type) => ({ settings: [{ key: "region", type, required: true }] });
    const { server, chat, configure } = await configurable(SHOWING, requiring("string"));
    expect((await chat.attempt("go")).outcome).toBe(
      'ConfigError: The setting "region" has no value. Set it with: dormer config set agent region',
    );
    await configure({ region: "eu" }, "s");
    await chat.turn();
    await server.deploy(agentFolder(SHOWING, requiring("number")));
    expect((await chat.attempt("go")).outcome).toMatch(/must be a number.* --session <id>$/);
  });

  it("lets a user see and set only what is userWritable, in their own sessions", async () => {
    const { operator, user, stranger } = await serveWithUsers(agentFolder(SHOWING, CONFIG));
    await user.createSession({ sessionId: "s" });
    await operator.updateConfig("agent", { limit: 9, apiKey: "k" }, "s");
    expect(await user.updateConfig("agent", { language: "fr", ownKey: "mine" }, "s")).toEqual({
      values: { language: "fr" },
      effective: { language: "fr" },
      secrets: ["ownKey"],
      settings: CONFIG.settings.slice(1, 3).map(({ default: _, ...setting }) => setting),
    });

    const statusOf = (attempt) => attempt.catch((error) => error.statusCode);
    const attempts = [
      ...[{ limit: 1 }, { apiKey: null }, { extra: 1 }].map((changes) =>
        user.updateConfig("agent", changes, "s"),
      ),
      user.getConfig("agent"),
      user.updateConfig("agent", { language: "de" }),
      stranger.getConfig("agent", "s"),
      stranger.updateConfig("agent", { language: "de" }, "s"),
    ];
    expect(await Promise.all(attempts.map(statusOf))).toEqual([403, 403, 403, 403, 403, 404, 404]);
    expect((await operator.getConfig("agent", "s")).values).toEqual({ limit: 9, language: "fr" });
  });
});

describe("onConfigChange", () => {
  const hearing = (wait, hook = "") =>
    agentWith(`
      async onConfigChange(ctx, changes) { ${hook}; await ctx.emit("changed", changes); }
      async onMessage(ctx, { text }) {
        await ctx.sendMessage(ctx.getConfig("voice.tone") + ctx.getConfig("voice.none", "!"));
        if (text === "wait") await ${wait};
        await ctx.sendMessage(ctx.getConfig("voice.tone"));
        await ctx.sendMessage(JSON.stringify(ctx.configHistory.map(({ changes }) => changes)));
      }`);
  const WARM = { voice: { tone: "warm" } };
  const changesIn = async (chat) =>
    (await chat.history()).filter(({ type }) => type === "changed").map(({ payload }) => payload);

  it("tells an awake instance between turns, of what changed for it alone", async () => {
    const { chat, open, configure } = await configurable(hearing("0"));
    const overriding = open("other");
    await overriding.turn();
    await configure({ voice: { tone: "shy" } }, "other");
    await chat.turn();
    await configure({ ...WARM, limit: 5, apiKey: "secret" });
    await chat.logged("changed");

    expect((await chat.turn()).said).toEqual(["warm!", "warm", JSON.stringify([WARM])]);
    expect(await changesIn(chat)).toEqual([WARM]);
    await overriding.turn();
    expect(await changesIn(overriding)).toEqual([{ voice: { tone: "shy" } }]);
  });

  it("is logged if it throws, and the change holds", async () => {
    const { server, chat, configure } = await configurable(hearing("0", 'throw new Error("no")'));
    await chat.turn();
    await configure(WARM);
    expect((await chat.turn()).said[0]).toBe("warm!");
    expect(server.logs.map(({ text }) => text).join()).toContain("In onConfigChange: Error: no");
  });

  it("is heard in mid-turn, and at the same point after a crash", async () => {
    const service = await upstream();
    const { server, chat, configure } = await configurable(
      hearing(`fetch("${service.url}/hold")`),
      { ...CONFIG, ...service.allowed },
      serveKillable,
    );
    const runId = await chat.send("wait");
    await service.received("/hold");
    await configure(WARM);
    await chat.logged("changed");
    await server.crash();
    service.release();
    expect((await chat.completed(runId)).said).toEqual(["dry!", "warm", JSON.stringify([WARM])]);
    expect(await changesIn(chat)).toEqual([WARM]);
  });

  it("tells a turn that slept through the change when it wakes", async () => {
    const { server, chat, configure } = await configurable(
      hearing(`ctx.requestPermission({ name: "go" })`),
    );
    const runId = await chat.send("wait");
    const question = await chat.logged("PERMISSION_REQUEST");
    await server.restart();
    await configure(WARM);
    await chat.respond(permission(question, true));
    expect((await chat.completed(runId)).said.slice(0, 2)).toEqual(["dry!", "warm"]);
    expect(await changesIn(chat)).toEqual([WARM]);
  });
});
