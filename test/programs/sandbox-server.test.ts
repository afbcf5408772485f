/** Sandboxes in a real server, under real bubblewrap. */
import { chmodSync, readFileSync, readdirSync, rmSync } from "node:fs";
import { expect, it } from "vitest";
import { dormer, startDev } from "../cli/processes.js";
import { isRunning, sandboxFolder } from "../sandboxes/support.js";
import { serveKillable } from "../support/killable.js";
import { scratchFolder, serve, writeFiles } from "../support/server.js";
import { conversation, request } from "../support/wire.js";

const command = (line) => JSON.stringify(["exec", line]);
const stdoutOf = ({ said }) => JSON.parse(said[0]).stdout;
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => `${parentPath}/${name}`);

it("runs a command that SIGKILL cut off again, from the version before it", async () => {
  const server = await serveKillable(sandboxFolder());
  const chat = conversation(server);
  await chat.turn(command("echo first > log"));
  const runId = await chat.send(command("echo second >> log; touch begun; sleep 1; cat log"));
  await expect.poll(() => filesIn(server.data).some((file) => file.endsWith("/begun"))).toBe(true);
  await server.crash();
  expect(stdoutOf(await chat.completed(runId))).toBe("first\nsecond\n");
});

it("ends a command when its server is killed", async () => {
  const server = await serveKillable(sandboxFolder());
  await conversation(server).send(command("sleep $((20 + 10)).0419"));
  await expect.poll(() => isRunning("30.0419")).toBe(true);
  await server.kill();
  await expect.poll(() => isRunning("30.0419"), { timeout: 5000 }).toBe(false);
});

it("needs only the database, as after a restore from backup", async () => {
  const server = await serve(sandboxFolder());
  const chat = conversation(server);
  await chat.turn(command("echo 'echo kept' > run; chmod +x run"));
  await server.restart(() => rmSync(`${server.data}/cache`, { recursive: true, force: true }));
  expect(stdoutOf(await chat.turn(command("./run")))).toBe("kept\n");
});

it("leaves nothing of a deleted session's files in the data folder", async () => {
  const server = await serve(sandboxFolder());
  const chat = conversation(server);
  const holders = () =>
    filesIn(server.data).filter((file) => readFileSync(file).includes("1-2-3-4-5"));
  await chat.turn(command("seq -s- 5 > numbers"));
  expect(holders().length).toBeGreaterThan(1);
  await chat.send(command("cp numbers copy; sleep 30"));
  await expect.poll(() => holders().some((file) => file.endsWith("/copy"))).toBe(true);
  await request(`${server.url}/sessions/s`, "DELETE");
  expect(holders()).toEqual([]);
});

it("hides the data folder, even inside a folder that the operator offers", async () => {
  const offered = writeFiles(scratchFolder(), { "notes.txt": "offered\n", "data/other": "" });
  chmodSync(offered, 0o755);
  const options = ["--sandbox-folders", offered, "--data", `${offered}/data`];
  const chat = conversation(await startDev([sandboxFolder(), ...options]));
  const run = await chat.turn(command(`cd ${offered}; cat notes.txt; ls -A data; touch data/x`));
  expect(JSON.parse(run.said[0])).toMatchObject({ stdout: "offered\n", exitCode: 1 });
  expect(readdirSync(`${offered}/data`)).toContain("dormer.db");
});

it("is tried by dormer doctor", async () => {
  const { stdout } = await dormer(["doctor", "--port", "0"], { cwd: scratchFolder() }).exit;
  expect(stdout).toMatch(/^ok +sandbox +A command ran/m);
});
