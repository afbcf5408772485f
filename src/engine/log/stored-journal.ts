import type { Append } from "../../store/store.js";
import type { Journal, ScopeJournal } from "./journal.js";

/** A start's journal this large stays stored between turns, rather than be written for each. */
const WORTH_KEEPING_BYTES = 4096;

/** Knows what the store has of a branch's journal, and so what each commit must change. */
export class StoredJournal {
  #journal: Journal | undefined;
  /** The lines at the front that belong to an awake instance's start. */
  #front: { part: ScopeJournal; count: number } | undefined;

  constructor(
    /** Whether the store has lines that the next turn must not find. */
    private hasStaleLines: boolean,
  ) {}

  /** Returns whether that leaves something to remove. */
  forget(part: ScopeJournal | undefined): boolean {
    if (!part || this.#front?.part !== part) return false;
    this.#front = undefined;
    return (this.hasStaleLines = true);
  }

  /** A turn that ends within one commit never has its journal written. */
  changeFor(journal: Journal | undefined): Append["journal"] {
    if (journal && (journal === this.#journal || journal.wasLoaded)) {
      this.#journal = journal;
      this.hasStaleLines = true;
      const lines = journal.takeUnwritten();
      return lines.length > 0 ? { lines } : undefined;
    }

    if (journal && journal.start !== this.#front?.part) this.forget(this.#front?.part);
    const keep = this.hasStaleLines ? (this.#front?.count ?? 0) : undefined;
    this.#journal = journal;
    this.hasStaleLines = journal !== undefined;
    if (!journal) return keep === undefined ? undefined : { keep, lines: [] };

    const { start } = journal;
    if (this.#front) journal.skipStartLines(this.#front.count);
    else if (start && start.bytes > WORTH_KEEPING_BYTES)
      this.#front = { part: start, count: start.length };
    return { keep, lines: journal.takeUnwritten() };
  }
}
