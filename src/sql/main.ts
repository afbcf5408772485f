/**
 * The SQL host process. It reads one request from each line, and answers them in order. It has
 * nothing else to do, so it blocks on its pipes, and replies neither pile up nor get stuck behind
 * an endless query.
 */
import { readSync, writeFileSync } from "node:fs";
import { StringDecoder } from "node:string_decoder";
import { setImmediate as nextPass } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import type { SqlRequest } from "../protocol/sql.js";
import { splitLines } from "../system/lines.js";
import { Cubbies, type SqlHostOptions } from "./cubbies.js";
import { NO_REQUEST, writeMarker } from "./marker.js";
import { replyLines } from "./reply-lines.js";

const STDIN = 0;
const STDOUT = 1;
const READ_BYTES = 256 * 1024;
const FLUSH_CHARS = 64 * 1024;
/** How long replies may wait for the rest of their batch. The server can start on them meanwhile. */
const FLUSH_MS = 0.2;

const [options, serverId] = process.argv.slice(2);
const cubbies = new Cubbies(JSON.parse(options!) as SqlHostOptions);
new Worker(new URL("orphan-watch.js", import.meta.url), {
  workerData: Number(serverId),
  // The default reserves 512 MB, which would count against this process's memory bound.
  resourceLimits: { codeRangeSizeMb: 16 },
  // Or else Node would open `process.stdout` for it, after which the pipe no longer blocks.
  stdout: true,
  stderr: true,
}).unref();

const inbox: string[] = [];
let started = 0;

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

async function serve(): Promise<void> {
  const buffer = Buffer.allocUnsafe(READ_BYTES);
  const decoder = new StringDecoder();
  const take = splitLines((line) => inbox.push(line));
  for (let length; (length = readSync(STDIN, buffer)) > 0;) {
    take(decoder.write(buffer.subarray(0, length)));
    while (inbox.length > 0) {
      for (const part of answerSome()) writeFileSync(STDOUT, part);
      cubbies.tidy();
    }
    // V8 does some of its cleaning up from the event loop.
    await nextPass();
  }
}

await serve().catch((error: NodeJS.ErrnoException) => {
  const isServerGone = ["EPIPE", "ECONNRESET", "EOF"].includes(error.code!);
  if (!isServerGone) throw error;
});
cubbies.close();
process.exit(0);
