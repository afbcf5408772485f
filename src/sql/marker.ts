/**
 * A nameless file in which a host notes the request that it is running. The server can read it
 * while the host is stuck or after it has died, and writing it wakes nobody.
 */
import { randomUUID } from "node:crypto";
import { openSync, readSync, rmSync, writeSync } from "node:fs";
import path from "node:path";
import { makePrivateFolder, retryIfRemoved } from "./cache-folder.js";

/** Requests are numbered from 1, in the order that a host gets them. */
export const NO_REQUEST = 0;

/** In the host, it follows the standard streams. */
const HOST_DESCRIPTOR = 3;

const cell = new Float64Array(1);

export function createMarker(folder: string): number {
  const file = path.join(folder, `.marker-${randomUUID()}`);
  const descriptor = retryIfRemoved(() => {
    makePrivateFolder(folder);
    return openSync(file, "wx+");
  });
  rmSync(file, { force: true });
  return descriptor;
}

export function writeMarker(requestNumber: number): void {
  cell[0] = requestNumber;
  writeSync(HOST_DESCRIPTOR, cell, 0, cell.byteLength, 0);
}

export function readMarker(descriptor: number): number {
  return readSync(descriptor, cell, 0, cell.byteLength, 0) === 0 ? NO_REQUEST : cell[0]!;
}
