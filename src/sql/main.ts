/** The SQL host process. It reads one request from each line, and answers them in order. */
import { setImmediate as nextPass } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import type { SqlRequest } from "../protocol/sql.js";
import { readLines } from "../system/lines.js";
import { sqliteDriver } from "../system/sqlite.js";
import { Cubbies, type SqlHostOptions } from "./cubbies.js";
import { collectGarbageIfDue } from "./garbage.js";
import { NO_REQUEST, writeMarker } from "./marker.js";

const FLUSH_CHARS = 64 * 1024;
/** How long replies may wait for the rest of their batch. */
const FLUSH_MS = 2;

const [options, serverId] = process.argv.slice(2);
const cubbies = new Cubbies(JSON.parse(options!) as SqlHostOptions);
// Loaded now, so that the time is not counted against the first query.
sqliteDriver();
new Worker(new URL("orphan-watch.js", import.meta.url), { workerData: Number(serverId) }).unref();

const inbox: string[] = [];
let started = 0;
let working: Promise<void> | undefined;

function answerSome(): string {
  const deadline = performance.now() + FLUSH_MS;
  let replies = "";
  let count = 0;
  do {
    writeMarker(++started);
    replies += `${JSON.stringify(cubbies.answer(JSON.parse(inbox[count++]!) as SqlRequest))}\n`;
  } while (count < inbox.length && replies.length < FLUSH_CHARS && performance.now() < deadline);
  inbox.splice(0, count);
  writeMarker(NO_REQUEST);
  return replies;
}

async function answerAll(): Promise<void> {
  // Lets the rest of the batch be read first.
  await Promise.resolve();
  while (inbox.length > 0) {
    // Waits for the pipe, so that replies neither pile up nor get stuck behind an endless query.
    await new Promise((resolve) => process.stdout.write(answerSome(), resolve));
    cubbies.tidy();
    if (collectGarbageIfDue()) await nextPass();
  }
  working = undefined;
}

async function leave(): Promise<void> {
  await working;
  cubbies.close();
  process.exit(0);
}

readLines(process.stdin, (line) => {
  inbox.push(line);
  working ??= answerAll();
});
// A broken pipe means that the server has gone, and `close` follows.
process.stdin.on("error", () => {});
process.stdout.on("error", () => {});
process.stdin.on("close", () => void leave());
