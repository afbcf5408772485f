/**
 * Ports that stay free while their server is down. The system gives out those from 32768 up, to any
 * listener or connection that asks, so these are below that, and each worker has a range of its own.
 */
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

const RANGE_SIZE = 1000;
const RANGES = 20;
const FIRST = 12_000 + RANGE_SIZE * (Number(process.env.VITEST_POOL_ID ?? 0) % RANGES);

/** It starts anywhere, since another run of the tests may share the machine. */
let offset = randomInt(RANGE_SIZE);

export async function freePort() {
  for (let tries = 0; tries < RANGE_SIZE; tries++) {
    const port = FIRST + (offset++ % RANGE_SIZE);
    const listener = createServer().listen(port, "127.0.0.1");
    const isFree = await once(listener, "listening").catch(() => false);
    if (!isFree) continue;
    await once(listener.close(), "close");
    return port;
  }
  throw new Error(`None of the ${RANGE_SIZE} ports from ${FIRST} is free.`);
}
