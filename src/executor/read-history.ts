/**
 * A request is known by its method, URL and body, so that a replay may send a newer token. But an
 * instance may have cached a read that differs from this turn's only in its headers, such as another
 * account's. A replay makes that read first, and must not take this one's response for it.
 *
 * So a read's key ends with marks of the headers that earlier scopes sent and it lacks. A request of
 * the replay that has one of them is not that read.
 */
import { hash } from "node:crypto";
import type { ReplayPlan } from "../protocol/executor-messages.js";
import type { Scope } from "./scope.js";

const MAX_READS = 10_000;
const MAX_MARKS = 64;
/** Enough to tell headers apart, and too few to confirm a guess at a secret. */
const MARK_CHARS = 4;
const SEPARATOR = "!";

type Headers = [name: string, value: string][];

export class ReadHistory {
  /** The marks that each read has been made with, by its digest. */
  readonly #earlier = new Map<string, string[]>();
  readonly #current = new Map<string, string[]>();
  /** The marks at the end of each key in the journal, by the rest of it. */
  #recorded = new Map<string, string[]>();

  /** Call it as a scope begins. */
  begin(plan: ReplayPlan | undefined): void {
    for (const [read, marks] of this.#current) remember(this.#earlier, read, marks);
    this.#current.clear();
    const keys = plan?.known.map((key) => key.split(SEPARATOR)) ?? [];
    this.#recorded = new Map(keys.map(([key, ...marks]) => [key!, marks]));
  }

  /** `name` is the read's in this scope, and `digest` in any. */
  nextKey(scope: Scope, name: string, digest: string, headers: Headers): string {
    const own = marksOf(headers);
    const isOwn = (mark: string): boolean => own.includes(mark);
    remember(this.#current, digest, own);
    const recorded = this.#recorded.get(scope.peekKey(name));
    const giveaway = recorded?.find(isOwn);
    if (giveaway) return scope.nextKey(name + giveaway);
    const foreign = recorded ?? this.#earlier.get(digest)?.filter((mark) => !isOwn(mark)) ?? [];
    return [scope.nextKey(name), ...foreign].join(SEPARATOR);
  }
}

/** The list of names has one too, for a request that differs by what it leaves out. */
function marksOf(headers: Headers): string[] {
  const texts = [headers.map(([name]) => name).join(), ...headers.map((pair) => pair.join(":"))];
  return texts.map((text) => hash("sha256", text, "base64url").slice(0, MARK_CHARS));
}

function remember(reads: Map<string, string[]>, read: string, marks: string[]): void {
  const known = reads.get(read);
  if (!known && reads.size >= MAX_READS) return;
  reads.set(read, [...new Set([...(known ?? []), ...marks])].slice(0, MAX_MARKS));
}
