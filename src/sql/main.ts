/** The SQL host process. It reads one request from each line, and answers them in order. */
import { setImmediate as nextPass } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import type { SqlRequest } from "../protocol/sql.js";
import { readLines } from "../system/lines.js";
import { sqliteDriver } from "../system/sqlite.js";
import { Cubbies, type SqlHostOptions } from "./cubbies.js";
import { collectGarbageIfDue } from "./garbage.js";
import { NO_REQUEST, writeMarker } from "./marker.js";
import { replyLines } from "./reply-lines.js";

const FLUSH_CHARS = 64 * 1024;
/** How long replies may wait for the rest of their batch. The server can start on them meanwhile. */
const FLUSH_MS = 0.2;

const [options, serverId] = process.argv.slice(2);
const cubbies = new Cubbies(JSON.parse(options!) as SqlHostOptions);
// Loaded now, so that the time is not counted against the first query.
sqliteDriver();
new Worker(new URL("orphan-watch.js", import.meta.url), {
  workerData: Number(serverId),
  // The default reserves 512 MB, which would count against this process's memory bound.
  resourceLimits: { codeRangeSizeMb: 16 },
}).unref();

const inbox: string[] = [];
let started = 0;
let working: Promise<void> | undefined;

/** Returns the replies, in parts to be written one after another. */
function answerSome(): string[] {
  const deadline = performance.now() + FLUSH_MS;
  const full: string[] = [];
  let text = "";
  let count = 0;
  do {
    writeMarker(++started);
    for (const part of replyLines(cubbies.answer(JSON.parse(inbox[count++]!) as SqlRequest))) {
      text += part;
      if (text.length < FLUSH_CHARS) continue;
      full.push(text);
      text = "";
    }
  } while (count < inbox.length && full.length === 0 && performance.now() < deadline);
  inbox.splice(0, count);
  writeMarker(NO_REQUEST);
  return [...full, text];
}

async function answerAll(): Promise<void> {
  // Lets the rest of the batch be read first.
  await Promise.resolve();
  while (inbox.length > 0) {
    // Waits for the pipe, so that replies neither pile up nor get stuck behind an endless query.
    for (const part of answerSome()) await new Promise((sent) => process.stdout.write(part, sent));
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
