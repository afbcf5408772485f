import { writeFileSync } from "node:fs";
import { expect, it, onTestFinished } from "vitest";
import { startServer } from "../../src/server/index.js";
import { tarball } from "../build/tarballs.js";
import { agentFolder, onMessage, scratchFolder, serve } from "../support/server.js";
import { counter, say } from "./agents.js";
import { dormer } from "./processes.js";

async function start() {
  const server = await serve();
  const launch = (...args) => dormer(args, { env: { DORMER_URL: server.url } });
  return { server, url: server.url, launch, run: (...args) => launch(...args).exit };
}

it("deploys, lists, rolls back and deletes", async () => {
  const { url, run } = await start();
  const first = await run("deploy", counter("one"), "--version", "1.0.0");
  expect(first).toMatchObject({ code: 0, stdout: `Deployed agent 1.0.0 to ${url}\n` });
  expect(await say(url)).toBe("one 1");
  await run("deploy", counter("two", undefined, { version: "2.0.0" }));
  expect(await say(url)).toBe("two 2");
  expect((await run("agents")).stdout).toMatch(/^AGENT +VERSION +UPDATED\nagent +2\.0\.0 +\d{4}-/);

  expect((await run("rollback", "agent")).stdout).toBe("agent is now on version 1.0.0.\n");
  expect(await say(url)).toBe("one 3");
  expect((await run("agents", "agent")).stdout).toMatch(
    /\n1\.0\.0 .* KB +current\n2\.0\.0 .* KB\n$/,
  );
  const missing = await run("rollback", "agent", "3");
  expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining("1.0.0, 2.0.0") });

  expect((await run("agents", "--delete")).code).toBe(1);
  expect((await run("agents", "agent", "--delete")).code).toBe(0);
  expect((await run("agents", "--json")).stdout).toBe("[]\n");
});

it("rolls a fix back to what it replaced, not to the release that was taken back", async () => {
  const { run } = await start();
  const deploy = (version) => run("deploy", counter(version), "--version", version);
  const rollBack = async () => (await run("rollback", "agent")).stdout;
  for (const version of ["good", "bad"]) await deploy(version);
  expect(await rollBack()).toContain("version good");
  for (const version of ["fix", "fix", "bad"]) await deploy(version);
  expect(await rollBack()).toContain("version fix");
  expect(await rollBack()).toContain("version good");
});

it("keeps a version as it is, and keeps it serving when another does not load", async () => {
  const { url, run } = await start();
  await run("deploy", counter("one"));
  const broken = agentFolder(`\nthrow new Error("no"); ${onMessage("")}`);
  const [same, changed, unloadable] = await Promise.all([
    run("deploy", counter("one")),
    run("deploy", counter("two")),
    run("deploy", broken, "--version", "2"),
  ]);
  expect(same).toMatchObject({ code: 0, stdout: expect.stringContaining("already there") });
  expect(changed).toMatchObject({ code: 1, stderr: expect.stringContaining("--version") });
  expect(unloadable).toMatchObject({ code: 1, stderr: expect.stringContaining("src/index.ts:2:") });
  expect(await say(url)).toBe("one 1");
});

it("sends an archive of source for the server to build", async () => {
  const { url, run } = await start();
  const file = `${scratchFolder()}/my-agent.tar.gz`;
  const source = `import { BaseAgent } from "dormer"; ${onMessage('await ctx.sendMessage("built");')}`;
  const files = { "package.json": '{ "name": "agent" }', "src/index.ts": source };
  writeFileSync(file, tarball(files, "my-agent/"));
  const { stdout } = await run("deploy", file, "--version", "1.0.0+a", "--json");
  expect(JSON.parse(stdout)).toMatchObject({ id: "agent", version: "1.0.0+a" });
  expect(await say(url)).toBe("built");
});

it("follows the log across a restart, with each line once and labelled", async () => {
  const { server, url, launch, run } = await start();
  await run("deploy", agentFolder(onMessage("console.warn(input.text);")));
  await say(url, "first\n\u001b[2J");
  const following = launch("logs", "agent", "--follow");
  await following.waitFor("[2J");
  await following.after(() => say(url, "second"), "second");

  const { stdout } = await run("logs", "--session", "s1", "--limit", "1", "--json");
  expect(JSON.parse(stdout)).toMatchObject({ level: "warn", text: "second", agentId: "agent" });
  expect((await run("logs", "agnet")).stderr).toContain('no agent "agnet"');

  await server.restart(() => following.waitFor("Waiting for it"));
  await following.after(() => say(url, "third"), "third");
  expect(following.stdout.replace(/^\S+Z warn +\[agent s1\] /gm, "")).toBe(
    "first\n\\u001b[2J\nsecond\nthird\n",
  );
});

it("says what to do without a key, and without a server", async () => {
  const adminKey = "a-key-that-is-long-enough-for-a-test";
  const server = await startServer({ data: scratchFolder(), port: 0, auth: { adminKey } });
  onTestFinished(() => server.close());
  const agents = (...args) => dormer(["agents", "--url", server.url, ...args]).exit;
  expect(await agents()).toMatchObject({ code: 1, stderr: expect.stringContaining("DORMER_KEY") });
  expect((await agents("--key", adminKey)).code).toBe(0);
  await server.close();
  expect(await agents()).toMatchObject({ code: 1, stderr: expect.stringContaining("No answer") });
});
