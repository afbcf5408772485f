/** Works out how a session's branches are related, from where each was forked. */
import type { Branch } from "../../protocol/resources.js";
import type { BranchRow } from "../../store/store.js";
import { isoTime } from "../time.js";

export class BranchTree {
  readonly #byId: Map<string, BranchRow>;
  readonly #children = new Map<string, BranchRow[]>();

  /** `rows` are oldest first. */
  constructor(readonly rows: BranchRow[]) {
    this.#byId = new Map(rows.map((row) => [row.id, row]));
    for (const row of rows) this.#children.set(row.id, []);
    for (const row of rows) this.#children.get(row.details.fork?.sourceId ?? "")?.push(row);
  }

  find(id: string): BranchRow | undefined {
    return this.#byId.get(id);
  }

  sourceOf({ details: { fork } }: BranchRow): BranchRow | undefined {
    return fork && this.#byId.get(fork.sourceId);
  }

  childrenOf({ id }: BranchRow): BranchRow[] {
    return this.#children.get(id)!;
  }

  withDescendants(row: BranchRow): BranchRow[] {
    return [row, ...this.childrenOf(row).flatMap((child) => this.withDescendants(child))];
  }

  /**
   * A source and its forks from one message. A fork is in the group that it was forked into, and a
   * root is in that of its latest fork.
   */
  siblingsOf(row: BranchRow): BranchRow[] {
    const member = row.details.fork ? row : this.childrenOf(row).at(-1);
    if (!member) return [row];
    const source = this.sourceOf(member)!;
    const { messageCount } = member.details.fork!;
    const forks = this.childrenOf(source).filter(
      ({ details }) => details.fork!.messageCount === messageCount,
    );
    return [source, ...forks];
  }

  describe(row: BranchRow, siblings = this.siblingsOf(row)): Branch {
    const { fork, firstInput: _, name = row.id, ...details } = row.details;
    const siblingIndex = siblings.indexOf(row);
    const childBranches = this.childrenOf(row).map(({ id }) => id);
    const ancestors: string[] = [];
    for (let source = this.sourceOf(row); source; source = this.sourceOf(source))
      ancestors.push(source.id);
    return {
      id: row.id,
      sessionId: row.sessionId,
      name,
      ...details,
      createdAt: isoTime(row.createdAt),
      lastActivity: isoTime(row.lastActivity),
      messageCount: row.messageCount,
      sequenceNumber: row.head.sequence,
      ...(fork && {
        forkedFrom: fork.sourceId,
        originalBranchId: fork.sourceId,
        forkedAtMessageId: fork.messageId,
        forkedAtMessageIndex: fork.messageCount - 1,
        ancestors: Object.fromEntries(ancestors.reverse().entries()),
      }),
      isOriginal: !fork,
      siblingIndex,
      totalSiblings: siblings.length,
      previousSiblingId: siblings[siblingIndex - 1]?.id,
      nextSiblingId: siblings[siblingIndex + 1]?.id,
      childBranches,
      totalForks: childBranches.length,
    };
  }
}
