import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { startSqlHostProcess } from "../../src/sql/index.js";
import { LIMITS, NOTES, Site, counting, upTo } from "./support.js";

const ADD = "INSERT INTO notes (text) VALUES (NULL)";
const COUNT = "SELECT count(*) FROM notes";
const ENDLESS = `${counting(1e18)} SELECT count(*) FROM n`;

const processSite = (limits?) => new Site({ start: startSqlHostProcess, ...limits });

it("starts on the first request, and answers many at once", async () => {
  const site = processSite();
  await sleep(20);
  expect(existsSync(site.cacheFolder)).toBe(false);
  const cubbies = upTo(50).map((n) => site.cubby(`c${n}`));
  const texts = cubbies.map((_, n) => `🌙\n${n}`.repeat(n * 200));
  const echoed = cubbies.map(async (cubby, n) => {
    await cubby.setUp(NOTES);
    return cubby.value("INSERT INTO notes (text) VALUES (?) RETURNING text", [texts[n]]);
  });
  expect(await Promise.all(echoed)).toEqual(texts);
});

it("carries a large write out and back in", async () => {
  const cubby = await processSite().cubby().setUp(NOTES);
  const fill = `${counting(3000)} INSERT INTO notes SELECT i, hex(randomblob(900)) FROM n`;
  const { results, change } = await cubby.run(`${fill} RETURNING id`);
  expect(results[0].table.values).toHaveLength(3000);
  expect(change.pages).toHaveLength(change.pageCount);
  expect(await cubby.fork("copy").value(COUNT)).toBe(3000);
});

it("answers the requests in hand before it closes, and leaves files fit for reuse", async () => {
  const cubby = await processSite().cubby().setUp(NOTES);
  const added = cubby.exec(ADD);
  await cubby.site.restart();
  await added;
  expect([await cubby.value(COUNT), cubby.loads]).toEqual([1, 0]);
});

it("fails a runaway query alone, and runs each neighbour's write once", async () => {
  const site = processSite({ queryTimeoutMs: 500 });
  const [before, runaway, after] = await Promise.all(
    upTo(3).map((n) => site.cubby(`c${n}`).setUp(NOTES)),
  );
  const replies = await Promise.all([before.run(ADD), runaway.batch(ADD, ENDLESS), after.run(ADD)]);
  expect(replies.map(({ error }) => error)).toEqual([
    undefined,
    { name: "SqlError", message: expect.stringMatching(/500 ms.*limits\.queryTimeoutMs/) },
    undefined,
  ]);
  expect(await Promise.all([before, runaway, after].map((c) => c.value(COUNT)))).toEqual([1, 0, 1]);
  expect(site.hostIds()).toHaveLength(1);
});

it("gives a migration twelve times as long", async () => {
  const cubby = processSite({ queryTimeoutMs: 50 }).cubby();
  const { error } = await cubby.migrate({ "1-endless.sql": ENDLESS });
  expect(error.message).toContain("600 ms");
});

it("blames a sudden death on the request that was running, and on no other", async () => {
  const site = processSite();
  const [running, waiting] = await Promise.all(
    upTo(2).map((n) => site.cubby(`c${n}`).setUp(NOTES)),
  );
  const replies = Promise.all([running.run(ENDLESS), waiting.run(ADD)]);
  await sleep(500);
  process.kill(site.hostIds()[0], "SIGKILL");
  const [killed, neighbour] = await replies;
  expect(killed.error.message).toContain("ended during this call");
  expect(neighbour.results[0].changes).toBe(1);

  process.kill(site.hostIds()[0], "SIGKILL");
  expect(await waiting.value(COUNT)).toBe(1);
});

it("never settles a request after it is killed", async () => {
  const cubby = await processSite().cubby().setUp(NOTES);
  const { host } = cubby.site;
  const settled = vi.fn();
  void cubby.run(ADD).then(settled);
  host.flush();
  host.kill();
  void cubby.run(ADD).then(settled);
  await host.close();
  await sleep(50);
  expect(settled).not.toHaveBeenCalled();
});

it("leaves cleanly after 30 s idle, and comes back for the next request", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const cubby = await processSite().cubby().setUp(NOTES);
  const [first] = cubby.site.hostIds();
  vi.advanceTimersByTime(29_000);
  await cubby.exec(ADD);
  expect(cubby.site.hostIds()).toEqual([first]);

  vi.advanceTimersByTime(32_000);
  expect([await cubby.value(COUNT), cubby.loads]).toEqual([1, 0]);
  expect(cubby.site.hostIds()).not.toContain(first);
});

it("answers with an error when it cannot start", async () => {
  const site = processSite();
  writeFileSync(site.cacheFolder, "");
  expect((await site.cubby().run("SELECT 1")).error.message).toContain(
    "could not use its cubby cache",
  );
});

// These read /proc, and only Linux bounds a process's memory.
describe.runIf(process.platform === "linux")("on Linux", () => {
  function status(id) {
    const [state, , group] = readFileSync(`/proc/${id}/stat`, "utf8").split(") ")[1].split(" ");
    return { state, group: Number(group) };
  }

  function isRunning(id) {
    try {
      return status(id).state !== "Z";
    } catch {
      return false;
    }
  }

  it("runs in its own process group, without the server's environment", async () => {
    vi.stubEnv("DORMER_TEST_SETTING", "1");
    onTestFinished(() => void vi.unstubAllEnvs());
    const { site } = await processSite().cubby().setUp(NOTES);
    const [id] = site.hostIds();
    expect(status(id).group).toBe(id);
    expect(readFileSync(`/proc/${id}/environ`, "utf8")).not.toContain("DORMER_TEST_SETTING");
  });

  it("fails a query that wants all the memory alone", async () => {
    const site = processSite();
    const neighbour = await site.cubby("neighbour").setUp(NOTES);
    const hungry = `${counting(1e18)} SELECT zeroblob(1e7) || i AS wide FROM n ORDER BY -i`;
    const replies = await Promise.all([site.cubby().run(hungry), neighbour.run(ADD)]);
    expect(replies[0].error.message).toContain("out of memory");
    expect(await neighbour.value(COUNT)).toBe(1);
  });

  it.each([
    ["idle", "SELECT 1", true],
    ["stuck in a query", ENDLESS, false],
  ])("does not outlive a killed server while %s", async (_name, sql, closesCleanly) => {
    const site = new Site();
    const { file, path } = site.cubby();
    const options = { cacheFolder: site.cacheFolder, limits: LIMITS };
    const script = `
      import { startSqlHostProcess } from "${new URL("../../dist/sql/index.js", import.meta.url)}";
      const [options, file, ...statements] = JSON.parse(process.argv[1]);
      const host = startSqlHostProcess(options);
      const run = (sql, version) => host.request({ kind: "run", file, version, statements: [{ sql }] });
      const { change } = await run(statements[0], "");
      run(statements[1], change.version);
      host.flush();
      console.log("sent");`;
    const input = JSON.stringify([options, file, NOTES, sql]);
    const server = spawn(process.execPath, ["--input-type=module", "-e", script, input]);
    await once(server.stdout, "data");
    const [id] = site.hostIds();
    server.kill("SIGKILL");
    await expect.poll(() => isRunning(id)).toBe(false);
    expect(existsSync(path)).toBe(closesCleanly);
  });
});
