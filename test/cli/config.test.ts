import { expect, it } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { agentFolder, onMessage, serve } from "../support/server.js";
import { conversation } from "../support/wire.js";
import { dormer } from "./processes.js";

const CONFIG = {
  config: { voice: { tone: "dry", pace: 1 } },
  settings: [
    { key: "apiKey", type: "secret", required: true },
    { key: "zip", type: "string" },
    { key: "limit", type: "number", default: 5 },
    { key: "rules", type: "json" },
  ],
};

async function start() {
  const server = await serve(agentFolder(onMessage(`await ctx.emit("is", ctx.settings);`), CONFIG));
  const config = (args, input = "") =>
    dormer(["config", ...args], { env: { DORMER_URL: server.url }, input }).exit;
  return { config, client: new AgentClient(server.url), chat: conversation(server) };
}

it("takes a secret from standard input, as a failed turn advises, and never prints it", async () => {
  const { config, chat } = await start();
  const [, advice] = /dormer config (.*)/.exec((await chat.attempt("go")).outcome);
  expect((await config(advice.split(" "), "007\r\n")).stdout).toBe("Set the secret apiKey.\n");
  expect((await chat.turn()).emitted).toEqual([{ apiKey: "007", limit: 5 }]);

  expect((await config(["list", "agent"])).stdout.split("\n")).toEqual([
    "apiKey (secret, set)",
    "limit = 5 (default)",
    "rules (json, not set)",
    "voice.pace = 1 (default)",
    'voice.tone = "dry" (default)',
    "zip (string, not set)",
    "",
  ]);
  expect((await config(["get", "agent", "apiKey"])).stderr).toContain("cannot be read");
  expect((await config(["unset", "agent", "apiKey"])).stderr).toContain('"apiKey" has no value');
});

it("types values by their declaration, or else as JSON, and replaces an object whole", async () => {
  const { config, client } = await start();
  await client.updateConfig("agent", { rules: { old: 1 } });
  const typed = {
    zip: "12345",
    limit: "-1",
    rules: '{"new":[2]}',
    "voice.tone": "warm",
    on: "true",
  };
  await Promise.all(Object.entries(typed).map((entry) => config(["set", "agent", ...entry])));
  expect(JSON.parse((await config(["get", "agent", "--json"])).stdout).effective).toEqual({
    zip: "12345",
    limit: -1,
    rules: { new: [2] },
    voice: { tone: "warm", pace: 1 },
    on: true,
  });
});

it("sets and unsets a value in one session only", async () => {
  const { config, client } = await start();
  await client.createSession({ sessionId: "s" });
  const inSession = (verb, ...value) =>
    config([verb, "agent", "voice.tone", ...value, "--session", "s"]);
  await inSession("set", "shy");
  expect((await inSession("get")).stdout).toBe("shy\n");
  expect((await client.getConfig("agent")).effective.voice.tone).toBe("dry");
  await inSession("unset");
  expect((await client.getConfig("agent", "s")).effective.voice.tone).toBe("dry");
});

it("explains each mistake, and changes nothing", async () => {
  const { config, client } = await start();
  const mistakes = [
    [["set", "agent", "apiKye"], "not a declared setting", "meant to be secret"],
    [["set", "agent", "apiKey"], "No value was given"],
    [["set", "agent", "API_KEY", "hush"], `exact name, "apiKey"`],
    [["set", "agent", "apiKey"], "not UTF-8", Buffer.from("\ufeffhush\r\n", "utf16le")],
    [["set", "agent", "limit", "many"], "must be a number"],
    [["set", "agent", "extra", "{oops"], "not JSON"],
    [["unset", "agent", "limit.x"], "not set at this level"],
    [["list", "nobody"], '"nobody"'],
  ];
  await Promise.all(
    mistakes.map(async ([args, message, input]) => {
      const stderr = expect.stringContaining(message);
      expect(await config(args, input)).toEqual({ code: 1, stdout: "", stderr });
    }),
  );
  expect(await client.getConfig("agent")).toMatchObject({ secrets: [] });
  expect((await client.getConfig("agent")).values).toEqual({});
});
