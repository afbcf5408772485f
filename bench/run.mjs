#!/usr/bin/env node
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";
import { GOALS } from "./lib/goals.mjs";
import { compareWithBestPeer, medianRow, printReport } from "./lib/report.mjs";
import { diskSyncLatency, killLaunched, withTimeout } from "./lib/system.mjs";
import { workloads } from "./lib/workloads.mjs";

const BUILT_IN = ["dormer", "cloudflare", "rivetkit", "restate", "langgraph"];
const USAGE = `node run.mjs [--targets a,b] [--workloads x,y] [--seconds N] [--warmup N] [--idle N]
             [--goals] [--rounds N] [--target-file PATH]... [--json] [--keep]`;

function usage(problem) {
  console.error(problem ? `${problem}\n${USAGE}` : USAGE);
  process.exit(problem ? 2 : 0);
}

function parseOptions() {
  const text = (value) => ({ type: "string", default: value });
  const flag = { type: "boolean" };
  try {
    const { values } = parseArgs({
      options: {
        targets: text(),
        workloads: text(),
        seconds: text("5"),
        warmup: text("3"),
        idle: text("0"),
        rounds: text("1"),
        goals: flag,
        "target-file": { type: "string", multiple: true, default: [] },
        json: flag,
        keep: flag,
        help: flag,
      },
    });
    for (const key of ["seconds", "warmup", "idle"]) {
      values[key] = Number(values[key]);
      if (!(values[key] >= 0)) throw new Error(`--${key} takes a number of seconds`);
    }
    values.rounds = Number(values.rounds);
    if (values.rounds % 2 !== 1) throw new Error("--rounds takes an odd number, such as 3");
    if (values.goals && values.targets) throw new Error("--goals chooses the targets itself");
    return values;
  } catch (error) {
    usage(error.message);
  }
}

function select(list, known, what) {
  const names = list?.split(",") ?? known;
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) usage(`unknown ${what} "${unknown}"; choose from ${known.join(", ")}`);
  return names;
}

/** Runs one workload against a fresh server with an empty data directory. */
async function measure(target, name, workDir, { seconds, warmup }) {
  const dataDir = path.join(workDir, "data");
  fs.mkdirSync(dataDir, { recursive: true });
  const paths = { dataDir, workDir, log: path.join(workDir, "server.log") };
  let server;
  const start = async () => (server = await target.start(paths));
  const stop = async () => {
    const running = server;
    server = undefined;
    await running?.stop();
  };
  const { idle } = options;
  const run = async () => {
    await target.prepare?.(paths);
    return workloads[name].run({
      ...paths,
      kinds: target.kinds,
      server: await start(),
      start,
      stop,
      seconds,
      warmup,
      idle,
    });
  };
  try {
    return await withTimeout(run(), (300 + seconds + warmup + idle) * 1000, name);
  } finally {
    await withTimeout(stop(), 90_000, "stop").finally(killLaunched);
  }
}

const options = parseOptions();
if (options.help) usage();
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));

const modules = await Promise.all([
  ...BUILT_IN.map((name) => import(`./targets/${name}.mjs`)),
  ...options["target-file"].map((file) => import(pathToFileURL(path.resolve(file)))),
]);
const targets = new Map(
  modules.flatMap((module) => module.default).map((target) => [target.name, target]),
);
const targetNames = select(options.targets, [...targets.keys()], "target");
const workloadNames = select(options.workloads, Object.keys(workloads), "workload");

const root = fs.mkdtempSync(path.join(os.tmpdir(), "dormer-bench-"));
// A server may run as another user, who must be able to reach its data.
fs.chmodSync(root, 0o711);
const report = {
  machine: {
    node: process.version,
    cpu: os.cpus()[0].model,
    cores: os.availableParallelism(),
    load: os.loadavg()[0],
  },
  settings: {
    seconds: options.seconds,
    warmup: options.warmup,
    idle: options.idle,
    rounds: options.rounds,
  },
  versions: JSON.parse(fs.readFileSync(new URL("package.json", import.meta.url))).dependencies,
  fdatasync: diskSyncLatency(root, 500),
  results: [],
};

async function runOnce(target, step, round) {
  const { workload, warmup = options.warmup, seconds = options.seconds } = step;
  console.error(`${workload}: ${target.name}`);
  const workDir = path.join(root, `${workload}-${target.name}-${round}`);
  const row = { workload, target: target.name, note: target.kinds[workloads[workload].kind] };
  try {
    const diskSyncMs = diskSyncLatency(root, 50).append.p50Ms;
    Object.assign(row, await measure(target, workload, workDir, { seconds, warmup }), {
      diskSyncMs,
    });
    if (!options.keep) fs.rmSync(workDir, { recursive: true });
  } catch (error) {
    row.error = error.message.split("\n")[0].slice(0, 160);
    console.error(`  failed: ${error.message}\n  data and log kept in ${workDir}`);
  }
  return row;
}

function targetsFor({ workload, peers }) {
  const named = (peers ? ["dormer", ...peers] : targetNames).map((name) => targets.get(name));
  const able = named.filter(({ kinds }) => workloads[workload].kind in kinds);
  for (const { name, skip } of able)
    if (skip) console.error(`${workload}: ${name} skipped: ${skip}`);
  return able.filter(({ skip }) => !skip);
}

const plan = options.goals
  ? GOALS.filter(({ workload }) => workloadNames.includes(workload))
  : workloadNames.map((workload) => ({ workload }));
for (const step of plan) {
  const rowsByTarget = new Map(targetsFor(step).map((target) => [target, []]));
  // The targets take turns, so that a slow spell of the machine does not fall on one alone.
  for (let round = 1; round <= options.rounds; round++) {
    for (const [target, rows] of rowsByTarget) rows.push(await runOnce(target, step, round));
  }
  report.results.push(...[...rowsByTarget.values()].map(medianRow));
}

report.summary = compareWithBestPeer(report.results);
const failed = report.results.some((row) => row.error);
if (options.keep) console.error(`data and logs kept in ${root}`);
else if (!failed) fs.rmSync(root, { recursive: true });

if (options.json) console.log(JSON.stringify(report, null, 2));
else printReport(report);
process.stdout.write("", () => process.exit(failed ? 1 : 0));
