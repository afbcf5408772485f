import { spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { setImmediate as nextPass } from "node:timers/promises";
import { expect, it, onTestFinished } from "vitest";
import { LoggedCubby, NOTES, Site, upTo } from "./support.js";

const ADD = "INSERT INTO notes (text) VALUES (NULL)";
const COUNT = "SELECT count(*) FROM notes";
const STALE = { status: "stale" };

async function closedCubby() {
  const cubby = await new Site().cubby().setUp(`${NOTES} ${ADD}`);
  await cubby.site.restart();
  return cubby;
}

it("needs no load for an empty cubby, whatever the cache holds, and keeps no file for one", async () => {
  const { site } = await closedCubby();
  const untouched = site.cubby("untouched");
  for (const cubby of [site.cubby(), untouched]) {
    expect(await cubby.query("SELECT * FROM sqlite_schema")).toEqual([]);
    expect(cubby.loads).toBe(0);
  }
  await site.restart();
  expect(fs.existsSync(untouched.path)).toBe(false);
});

it("reuses a file after a clean close, but not after a crash that followed it", async () => {
  const cubby = await closedCubby();
  expect(await cubby.value(COUNT)).toBe(1);
  expect(cubby.loads).toBe(0);
  cubby.site.crash();
  expect(await cubby.value(COUNT)).toBe(1);
  expect(cubby.loads).toBe(1);
});

it.each(["open", "closed"])(
  "runs nothing on a file, %s, that is ahead of the log",
  async (state) => {
    const cubby = await closedCubby();
    await cubby.ask({ statements: [{ sql: ADD }] });
    if (state === "closed") await cubby.site.restart();
    expect(await cubby.ask({ statements: [{ sql: ADD }] })).toEqual(STALE);
    expect(await cubby.value(COUNT)).toBe(1);
  },
);

it.each(
  Object.entries({
    "is missing": (path) => fs.rmSync(path),
    "is empty": (path) => fs.truncateSync(path),
    "has lost its end": (path) => fs.truncateSync(path, fs.statSync(path).size - 1),
    "has lost a page": (path) => fs.writeFileSync(path, fs.readFileSync(path).subarray(4096)),
    "has grown": (path) => fs.appendFileSync(path, "999999"),
    "was closed before a reboot": (path) => {
      const bytes = fs.readFileSync(path);
      bytes.write("x", bytes.lastIndexOf('"boot":"') + '"boot":"'.length);
      fs.writeFileSync(path, bytes);
    },
  }),
)("does not trust a file that %s", async (_name, spoil) => {
  const cubby = await closedCubby();
  spoil(cubby.path);
  expect(await cubby.ask({ statements: [{ sql: COUNT }] })).toEqual(STALE);
  expect(await cubby.value(COUNT)).toBe(1);
});

it("finds a load stale once its earlier steps are lost", async () => {
  const cubby = await closedCubby();
  const [first, ...rest] = cubby.loadSteps();
  for (const lose of [() => cubby.site.crash(), () => cubby.site.removeCache()]) {
    await cubby.load([first]);
    lose();
    expect(await cubby.load(rest)).toEqual(STALE);
  }
});

it("loses nothing while another process keeps removing the cache folder", async () => {
  const site = new Site();
  const removeForever = `console.log(); for (;;) {
    try { fs.rmSync(process.argv[1], { recursive: true }) } catch {}
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3);
  }`;
  const remover = spawn(process.execPath, ["-e", removeForever, site.cacheFolder]);
  onTestFinished(() => void remover.kill("SIGKILL"));
  await once(remover.stdout, "data");

  const cubby = await site.cubby().setUp(NOTES);
  let added = 0;
  while (cubby.loads < 100) {
    await cubby.exec(ADD);
    expect(await cubby.value(COUNT)).toBe(++added);
    await site.host.close();
    await nextPass();
  }
  expect(await cubby.value("PRAGMA integrity_check")).toBe("ok");
});

it("discards a group's files, open or closed, and nobody else's", async () => {
  const { site } = await closedCubby();
  const open = await site.cubby("open").setUp(NOTES);
  await site.cubby("kept", "session-2").setUp(NOTES);
  expect(await site.host.request({ kind: "discard", group: "session" })).toEqual({
    status: "done",
  });
  expect(await open.ask({ statements: [{ sql: COUNT }] })).toEqual(STALE);
  expect((await site.host.request({ kind: "discard", group: "" })).error).toBeDefined();
  await site.restart();
  expect(site.files()).toEqual(["kept"]);
});

it("shares a folder with another host", async () => {
  const site = new Site();
  const mine = await site.cubby("mine").setUp(NOTES);
  const other = { host: site.startHost() };
  await new LoggedCubby(other, { group: "session", name: "theirs" }).setUp(NOTES);
  await other.host.close();
  await mine.exec(ADD);
  await site.restart();
  expect(site.files().sort()).toEqual(["mine", "theirs"]);
});

it.runIf(process.platform === "linux")(
  "bounds its open files, and needs no rebuild for it",
  async () => {
    const site = new Site();
    const openFiles = () => fs.readdirSync("/proc/self/fd").length;
    const before = openFiles();
    const cubbies = upTo(500).map((n) => site.cubby(`c${n}`));
    let most = 0;
    for (const sql of [NOTES, ADD, ADD]) {
      for (const cubby of cubbies) {
        await cubby.exec(sql);
        await nextPass();
        most = Math.max(most, openFiles() - before);
      }
    }
    expect(most).toBeLessThan(1000);
    for (const cubby of cubbies) expect([await cubby.value(COUNT), cubby.loads]).toEqual([2, 0]);
  },
);

it("removes the oldest closed files when they pass the bound", async () => {
  const site = new Site();
  const folder = join(site.cacheFolder, "earlier");
  fs.mkdirSync(folder, { recursive: true });
  for (const [age, name] of ["new", "old", "oldest"].entries()) {
    const path = join(folder, name);
    fs.writeFileSync(path, "");
    fs.truncateSync(path, 900 * 2 ** 20);
    fs.utimesSync(path, 1000 - age, 1000 - age);
  }
  await site.cubby().setUp(NOTES);
  await site.restart();
  expect(site.files().sort()).toEqual(["new", "notes", "old"]);
});

it("names no path when the cache folder cannot be used", async () => {
  const site = new Site();
  fs.writeFileSync(site.cacheFolder, "");
  const { error } = await site.cubby().run("SELECT 1");
  expect(error).toEqual({ name: "SqlError", message: expect.stringContaining("ENOTDIR") });
  expect(error.message).not.toContain(site.root);
});
