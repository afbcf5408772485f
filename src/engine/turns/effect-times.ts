/**
 * How long a turn's calls took, kept for the log because its journal is dropped. It holds names
 * only: a URL's path, like a statement's text, may have a secret in it.
 */
import type { Call } from "../../protocol/effects.js";
import type { ErrorInfo } from "../../protocol/errors.js";
import type { Flight } from "../door/flight.js";
import type { PrivateRecord, TimedCall } from "../log/records.js";

export const MAX_TIMED_CALLS = 100;
export const MAX_NAME_CHARS = 80;

export class EffectTimes {
  readonly #byKey = new Map<string, TimedCall>();
  #omitted = 0;

  constructor(private readonly turnStartedAt: number) {}

  add({ key, call, startedAt }: Flight, endedAt: number, error: ErrorInfo | undefined): void {
    if (call.kind === "part" || call.kind === "sandbox.content") return;
    const partOf = continuedKey(call);
    if (partOf === undefined) {
      if (this.#byKey.size === MAX_TIMED_CALLS) return void this.#omitted++;
      const target = targetOf(call).slice(0, MAX_NAME_CHARS);
      this.#byKey.set(key, [call.kind, target, startedAt - this.turnStartedAt, 0]);
    }
    const timed = this.#byKey.get(partOf ?? key);
    if (!timed) return;
    timed[3] = endedAt - this.turnStartedAt - timed[2];
    if (error) timed[4] = error.name.slice(0, MAX_NAME_CHARS);
  }

  toRecord(): PrivateRecord {
    return ["effects", [...this.#byKey.values()], this.#omitted];
  }
}

/** Reading a body or a stream counts towards the call that opened it. */
function continuedKey(call: Call): string | undefined {
  if (call.kind === "sandbox.output") return call.watch;
  if (call.kind === "fetch.read") return call.response;
  return call.kind === "model.read" ? call.stream : undefined;
}

function targetOf(call: Call): string {
  if (call.kind === "fetch") return `${call.method} ${new URL(call.url).host}`;
  if (call.kind === "mcp.call") return `${call.server} ${call.name}`;
  if (call.kind === "mcp.list") return call.server;
  // Not a file's name, which is the user's.
  if ("name" in call && call.kind !== "file.write") return call.name;
  return "alias" in call ? call.alias : "";
}
