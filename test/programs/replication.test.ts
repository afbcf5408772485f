/** `dormer serve --replica`, with real Litestream and a real S3 server. */
import { existsSync, readFileSync, readdirSync, rmSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, it, onTestFinished } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { dormer, launch } from "../cli/processes.js";
import { textsOf } from "../client/fixtures.js";
import { counting } from "../client/real-server.js";
import { S3_CREDENTIALS, startS3 } from "../operations/programs.js";
import { ADMIN_KEY, bearer, startServe } from "../operations/serving.js";
import { freePort } from "../support/ports.js";
import { agentFolder, scratchFolder, writeFiles } from "../support/server.js";
import { request, until } from "../support/wire.js";

const REMEMBERS = counting(`
  const notes = ctx.cubby("notes");
  const file = await ctx.files.write("note.txt", input.text);
  await notes.exec("INSERT INTO notes VALUES (?)", [file.id]);
  const texts = [];
  for (const { file } of await notes.query("SELECT file FROM notes")) {
    texts.push(new TextDecoder().decode(await ctx.files.read(file)));
  }
  await ctx.sendMessage([ctx.state.count, ...texts, ctx.settings.apiKey?.length].join(" ").trim());`);

function agent() {
  const folder = agentFolder(REMEMBERS, {
    version: "1.0.0",
    cubbies: [{ alias: "notes", migrations: "./migrations" }],
    settings: [{ key: "apiKey", type: "secret" }],
  });
  return writeFiles(folder, { "migrations/1-notes.sql": "CREATE TABLE notes (file)" });
}

async function setUp() {
  const s3 = await startS3();
  const data = scratchFolder();
  const env = {
    ...S3_CREDENTIALS,
    DORMER_DATA: data,
    DORMER_REPLICA: s3.urlOf(),
    DORMER_SECRET: "a secret of some length",
    DORMER_PORT: "0",
  };
  return {
    s3,
    data,
    start: (args = [], changes = {}) => startServe(args, { env: { ...env, ...changes } }),
    failToStart: (changes = {}) => dormer(["serve"], { env: { ...env, ...changes } }).exit,
    loseDisk: () => rmSync(data, { recursive: true }),
  };
}

async function openTab({ url }) {
  const client = new AgentClient({ baseUrl: url, token: ADMIN_KEY });
  const chat = client.chat.session({ agentId: "agent", sessionId: "s" });
  onTestFinished(() => chat.dispose());
  const conversation = await chat.watch();
  async function say(text) {
    await chat.waitForRun((await chat.submitText(text)).runtimeRunId);
    return textsOf(conversation).at(-1);
  }
  return { conversation, say };
}

const setSecret = ({ url }) =>
  request(`${url}/agents/agent/config`, "PATCH", { apiKey: "12345" }, bearer(ADMIN_KEY));

/** The Litestream that this server started. */
function litestreamOf({ child }) {
  const children = readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8");
  const isLitestream = (pid) => readFileSync(`/proc/${pid}/comm`, "utf8") === "litestream\n";
  return children.split(" ").filter(Boolean).map(Number).find(isLitestream);
}

function isRunning(pid) {
  try {
    return !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");
  } catch {
    return false;
  }
}

/** Waits until a restore would have this text. */
async function whenReplicated(s3, text) {
  const file = `${scratchFolder()}/copy.db`;
  const restoredText = async () => {
    rmSync(file, { force: true });
    await launch("litestream", ["restore", "-o", file, s3.urlOf()], { env: S3_CREDENTIALS }).exit;
    return existsSync(file) && readFileSync(file).includes(text);
  };
  await expect.poll(restoredText, { interval: 200 }).toBe(true);
}

it("brings back the transcript, state, cubbies, files, secrets and deployments", async () => {
  const { start, loseDisk, data } = await setUp();
  const first = await start();
  const env = { DORMER_URL: first.url, DORMER_KEY: ADMIN_KEY };
  expect(await dormer(["deploy", agent()], { env }).exit).toMatchObject({ code: 0 });
  await setSecret(first);
  expect(await (await openTab(first)).say("milk")).toBe("1 milk 5");
  // As Ctrl-C does, with no wait for Litestream's next pass.
  first.signalGroup("SIGINT");
  expect((await first.exit).code).toBe(0);

  loseDisk();
  const second = await start();
  const { conversation, say } = await openTab(second);
  expect(textsOf(conversation)).toEqual(["milk", "1 milk 5"]);
  expect(await say("eggs")).toBe("2 milk eggs 5");
  expect(statSync(`${data}/dormer.db`).mode & 0o777).toBe(0o600);
  await second.stop();

  loseDisk();
  expect(await (await openTab(await start())).say("tea")).toBe("3 milk eggs tea 5");
});

it("resyncs a client that saw what never reached the replica", async () => {
  const { s3, start, loseDisk } = await setUp();
  const folder = agent();
  const args = [folder, "--port", String(await freePort())];
  const first = await start(args);
  const { conversation, say } = await openTab(first);
  await say("kept");
  await whenReplicated(s3, "BRANCH_RUN_COMPLETED");
  const pid = litestreamOf(first);
  process.kill(pid, "SIGSTOP");
  await say("lost");
  first.signalGroup("SIGKILL");
  await first.exit;
  await expect.poll(() => isRunning(pid)).toBe(false);

  loseDisk();
  await start(args);
  await expect.poll(() => textsOf(conversation)).toEqual(["kept", "1 kept"]);
  expect(await say("next")).toBe("2 kept next");
});

it("starts Litestream again if it dies, and says so", async () => {
  const { s3, start } = await setUp();
  const server = await start([agent()]);
  process.kill(await until(() => litestreamOf(server)), "SIGKILL");
  await server.waitFor("Litestream stopped (SIGKILL)");
  await (await openTab(server)).say("written afterwards");
  await whenReplicated(s3, "written afterwards");

  // Long enough for a check through the new process's socket, which must find nothing wrong.
  await sleep(6000);
  const metrics = await fetch(`${server.url}/metrics`, { headers: bearer(ADMIN_KEY) });
  expect(await metrics.text()).toMatch(/replication_up 1\n[^]*replication_failures_total 1\n/);
});

it("serves while S3 is away, says so, and copies the rest at the next start", async () => {
  const { s3, start } = await setUp();
  const folder = agent();
  const first = await start([folder]);
  await whenReplicated(s3, "SQLite");
  await s3.stop();
  expect(await (await openTab(first)).say("while away")).toBe("1 while away");
  await expect.poll(() => first.output, { timeout: 40_000 }).toMatch(/"level":"error".* is behind/);
  expect(await first.stop()).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("did not reach s3://backups/dormer"),
  });

  const second = await start([folder]);
  await s3.start();
  await whenReplicated(s3, "while away");
  expect((await second.stop()).code).toBe(0);
}, 180_000);

it("never lets another database replace the replica", async () => {
  const { start, failToStart, loseDisk } = await setUp();
  const folder = agent();
  const first = await start([folder]);
  await (await openTab(first)).say("milk");
  await first.stop();

  loseDisk();
  await (await start([], { DORMER_REPLICA: "" })).stop();
  expect(await failToStart()).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("holds a backup of another database"),
  });

  loseDisk();
  expect(await (await openTab(await start([folder]))).say("eggs")).toBe("2 milk eggs");
});

it("never lets an old machine's folder replace what its successor has written", async () => {
  const { start, failToStart } = await setUp();
  const folder = agent();
  const successor = { DORMER_DATA: scratchFolder() };
  async function say(text, changes?) {
    const server = await start([folder], changes);
    const reply = await (await openTab(server)).say(text);
    await server.stop();
    return reply;
  }
  await say("milk");
  await say("eggs", successor);
  expect(await failToStart()).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("holds later changes"),
  });
  expect(await say("tea", successor)).toBe("3 milk eggs tea");
});

it("makes no database when the replica cannot be read", async () => {
  const { s3, data, failToStart } = await setUp();
  for (const [changes, reason] of [
    [{ AWS_SECRET_ACCESS_KEY: "mistyped" }, "SignatureDoesNotMatch"],
    [{ DORMER_REPLICA: s3.urlOf("missing/dormer") }, "NoSuchBucket"],
    [{ PATH: scratchFolder() }, "Install Litestream"],
  ]) {
    const { code, stderr } = await failToStart(changes);
    expect(stderr).toContain(reason);
    expect(stderr).not.toMatch(/mistyped|testsecret/);
    expect([code, readdirSync(data)]).toEqual([1, []]);
  }
});

it("refuses to store a secret that a restore could not read", async () => {
  const { start } = await setUp();
  const server = await start([agent()], { DORMER_SECRET: "" });
  expect(await setSecret(server)).toMatchObject({
    status: 403,
    body: { title: expect.stringContaining("Set DORMER_SECRET") },
  });
});
