import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { build } from "esbuild";
import { expect, it, onTestFinished } from "vitest";
import { Database } from "../../src/store/sqlite/driver.js";
import { openSqliteStore } from "../../src/store/sqlite/index.js";
import { event, keyOf, note, readForward } from "./fixtures.js";
import { temporaryFolder } from "./sqlite-fixtures.js";

const IDS = ["a", "bb", "ccc", "dddd", "eeeee"];
const upTo = (length) => Array.from({ length }, (_, n) => n);

async function buildWriter() {
  const folder = temporaryFolder();
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
  const outfile = join(folder, "busy-writer.mjs");
  const entryPoints = [join(import.meta.dirname, "busy-writer.ts")];
  await build({ entryPoints, outfile, bundle: true, format: "esm", platform: "node" });
  return outfile;
}

/** Resolves after the writer's first commit, with a function that kills it. */
async function startWriter(program, directory) {
  const child = spawn(process.execPath, [program, directory, ...IDS]);
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  child.stdout.on("data", (chunk) => (output.stdout += chunk));
  child.stderr.on("data", (chunk) => (output.stderr += chunk));
  const closed = once(child, "close");
  await Promise.race([once(child.stdout, "data"), closed]);

  return async () => {
    child.kill("SIGKILL");
    await closed;
    // Loading the driver must print no warning, either.
    expect(output.stderr).toBe("");
    return Number(output.stdout.trimEnd().split("\n").at(-1));
  };
}

async function expectRounds(directory, acknowledged) {
  const store = await openSqliteStore({ directory });
  const rounds = (await store.getBranch(IDS[0], "main"))!.head.position;
  expect([acknowledged, acknowledged + 1]).toContain(rounds);
  const lastReset = Math.floor((rounds - 1) / 10) * 10;
  for (const id of IDS) {
    expect(await readForward(store, keyOf(id))).toEqual(
      upTo(rounds).map((n) => event(`${id} ${n}`)),
    );
    expect(await store.claim(id, "main")).toMatchObject({
      branch: { messageCount: rounds },
      journal: upTo(rounds).slice(lastReset).map(note),
    });
    expect(await store.findMark(keyOf(id), `input ${rounds - 1}`)).toBe(id);
    expect(await store.findMark(keyOf(id), `input ${rounds}`)).toBeUndefined();
  }
  await store.close();

  const database = new Database(join(directory, "dormer.db"));
  expect(database.get("PRAGMA integrity_check")).toEqual({ integrity_check: "ok" });
  database.close();
}

it("has every acknowledged commit, once, after each SIGKILL", async () => {
  const program = await buildWriter();
  const directory = temporaryFolder();
  for (const delay of [0, 37, 3, 90, 11, 61, 23, 7]) {
    const kill = await startWriter(program, directory);
    await sleep(delay);
    const acknowledged = await kill();
    // Checked on a copy, so that the next writer also starts from a crash.
    const copy = temporaryFolder();
    cpSync(directory, copy, { recursive: true });
    await expectRounds(copy, acknowledged);
  }
});

it("is locked out by another process until that process is killed", async () => {
  const directory = temporaryFolder();
  const kill = await startWriter(await buildWriter(), directory);
  await expect(openSqliteStore({ directory })).rejects.toThrow("Another Dormer server");
  await expectRounds(directory, await kill());
});
