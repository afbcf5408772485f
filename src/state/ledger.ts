import type { JsonObject, PatchOperation } from "../protocol/json.js";
import { PatchBuffer } from "../protocol/patch-buffer.js";
import { StateLimitError, type Location } from "./errors.js";
import { jsonLength } from "./json-length.js";

export interface TrackerOptions {
  /** Called when the pending patch stops being empty, after the write that made it so. */
  onChange(): void;
  maxBytes: number;
  /** The length of the data's JSON. */
  bytes: number;
}

/** Keeps the accounts of one state: the operations not yet taken, and the size. */
export class Ledger {
  private pending = new PatchBuffer();
  private bytes: number;
  /** The starting size counts escapes and `jsonLength` does not, so it can be too high. */
  private mayOvercount = true;

  constructor(
    private readonly data: JsonObject,
    private readonly options: TrackerOptions,
  ) {
    this.bytes = options.bytes;
  }

  /** Call before a write. Throws if the write would pass the limit. */
  reserve(growth: number, location: Location): void {
    const { maxBytes } = this.options;
    if (growth > 0 && this.bytes + growth > maxBytes) {
      // Counting once more makes a refusal depend on the content, not on when it was loaded.
      if (this.mayOvercount) this.recount();
      const bytes = this.bytes + growth;
      if (bytes > maxBytes) throw new StateLimitError(location, bytes, maxBytes);
    }
    this.bytes += growth;
  }

  /** Call after a write, with all of its operations. */
  record(operations: PatchOperation[]): void {
    const wasEmpty = this.pending.operations.length === 0;
    for (const operation of operations) this.pending.push(operation);
    if (wasEmpty && operations.length > 0) this.options.onChange();
  }

  take(): PatchOperation[] {
    const { operations } = this.pending;
    this.pending = new PatchBuffer();
    return operations;
  }

  recount(): void {
    this.bytes = jsonLength(this.data);
    this.mayOvercount = false;
  }
}
