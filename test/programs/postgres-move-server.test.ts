/** `dormer move` between real servers. */
import { readFileSync } from "node:fs";
import path from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { startServer } from "../../src/server/index.js";
import { dormer } from "../cli/processes.js";
import { withCubbies } from "../server/cubbies-support.js";
import { branchOn } from "../server/forks-support.js";
import { usePostgres } from "../store/postgres-fixtures.js";
import { serveKillable } from "../support/killable.js";
import { onMessage, scratchFolder } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { conversation } from "../support/wire.js";

const postgres = usePostgres({ fsync: "off" });

it("carries a killed server's conversations on, with an open turn's writes made once", async () => {
  const service = await upstream();
  const source = onMessage(`
    const notes = {};
    for (const alias of ["branch", "user", "agent"]) {
      await ctx.cubby(alias).exec("INSERT INTO notes (text) VALUES (?)", [input.text]);
    }
    if (input.text === "open") {
      await fetch("${service.url}/charge", { method: "POST" });
      await fetch("${service.url}/hold");
    }
    for (const alias of ["branch", "user", "agent"]) {
      const rows = await ctx.cubby(alias).query("SELECT text FROM notes ORDER BY id");
      notes[alias] = rows.map(({ text }) => text).join();
    }
    await ctx.emit("has", { ...notes, apiKey: ctx.settings.apiKey });
    await ctx.sendMessage("noted");`);
  const settings = [{ key: "apiKey", type: "secret" }];
  const agent = withCubbies(source, { settings, ...service.allowed });
  const old = await serveKillable(agent);
  await new AgentClient(old.url).updateConfig("agent", { apiKey: "hush" });
  const first = await conversation(old).turn({ text: "first", inputId: "once" });
  await branchOn(old, "main").forkAfter("fork", -1);
  const history = await conversation(old).history();
  const openRun = await conversation(old).send("open");
  await service.received("/hold");
  await old.kill();

  const moved = await dormer(["move", "--data", old.data, "--store", postgres.url]).exit;
  expect(moved).toMatchObject({ code: 0 });

  const secret = readFileSync(path.join(old.data, "secret.key"), "utf8");
  const options = { data: scratchFolder(), store: postgres.url, secret, port: 0 };
  const node = await startServer({ ...options, agents: [agent] });
  onTestFinished(() => node.close());
  service.release();
  const chat = conversation(node);
  const shared = "first,open";
  expect((await chat.completed(openRun)).emitted).toEqual([
    { branch: shared, user: shared, agent: shared, apiKey: "hush" },
  ]);
  expect(service.to("/charge")).toHaveLength(1);
  expect((await chat.history()).slice(0, history.length)).toEqual(history);
  expect(await chat.send({ text: "first", inputId: "once" })).toBe(first.runId);
  const forked = await conversation(node, { branchId: "fork" }).turn("aside");
  expect(forked.emitted).toMatchObject([{ branch: "first,aside", user: "first,open,aside" }]);
});
