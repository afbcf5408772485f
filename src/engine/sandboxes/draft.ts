/**
 * A version while it is being written. A large one is spread over several commits, and counts only
 * from its last record, which shares a commit with the result of the call that made it.
 */
import type { TreeChange } from "../../protocol/sandbox.js";
import type { BranchLog } from "../log/branch-log.js";
import type { SandboxStep } from "../log/records.js";
import { type Versions, blobId } from "./versions.js";

/** A commit holds up every conversation, so each takes only about this much. */
const STEP_BYTES = 2 * 2 ** 20;
const STEP_CHANGES = 500;
const CAUSE_CHARS = 200;

export class Draft {
  #changes: TreeChange[] = [];
  #blobs: [id: string, bytes: Uint8Array][] = [];
  #bytes = 0;
  readonly #hashes = new Set<string>();

  constructor(
    private readonly log: BranchLog,
    private readonly name: string,
    private readonly versions: Versions,
    /** What the log already has of it. */
    private readonly steps: SandboxStep[] = [],
  ) {}

  /** `bytes` may be left out if some version has them. */
  async add(change: TreeChange, bytes?: Uint8Array): Promise<void> {
    if (this.#bytes >= STEP_BYTES || this.#changes.length >= STEP_CHANGES) {
      this.#appendStep();
      await this.log.flushed();
    }
    this.#changes.push(change);
    const [, entry] = change;
    if (entry?.kind !== "file" || this.versions.hasBlob(entry.hash)) return;
    if (this.#hashes.has(entry.hash)) return;
    this.#hashes.add(entry.hash);
    this.#blobs.push([blobId(this.name, entry.hash), bytes!]);
    this.#bytes += entry.size;
  }

  /** Makes it the latest version, unless it changes nothing. */
  finish(cause: string, time: number): void {
    if (this.#changes.length === 0) return;
    this.#appendStep({ time, cause: cause.slice(0, CAUSE_CHARS) });
    this.versions.add(this.steps, this.log.key);
  }

  /** Takes its steps out of the workspace, and frees the blobs that only they refer to. */
  async abandon(): Promise<void> {
    const { log, name, versions } = this;
    if (this.steps.length === 0) return;
    const unused = this.steps
      .flatMap(({ changes }) => changes)
      .flatMap(([, entry]) => (entry?.kind === "file" ? entry.hash : []))
      .filter((hash) => !versions.hasBlob(hash))
      .map((hash) => blobId(name, hash));
    log.append(["sandbox.rewind", name, versions.position]);
    const { extras } = log.batch;
    extras.removedBlobs = [...(extras.removedBlobs ?? []), ...unused];
    // A commit removes after it adds, so the next version must not share this one.
    await log.flushed();
  }

  #appendStep(version?: Omit<NonNullable<SandboxStep["version"]>, "number">): void {
    const { log, versions } = this;
    log.requireOpen();
    const { extras } = log.batch;
    const step: SandboxStep = {
      position: log.head.position,
      previous: this.steps.at(-1)?.position ?? versions.position,
      changes: this.#changes,
      version: version && { ...version, number: versions.latest + 1 },
    };
    log.append(["sandbox", this.name, step]);
    if (this.#blobs.length > 0) (extras.blobs ??= []).push(...this.#blobs);
    this.steps.push(step);
    this.#changes = [];
    this.#blobs = [];
    this.#bytes = 0;
  }
}
