/** Making, listing, changing and deleting the branches of a session. A fork copies nothing. */
import { USER_MESSAGE } from "../../protocol/contract.js";
import { orderedId } from "../../protocol/ids.js";
import type {
  Branch,
  CreateBranchRequest,
  ForkBranchRequest,
  ForkedBranch,
  UpdateBranchRequest,
} from "../../protocol/resources.js";
import type { BranchDetails, BranchRow, ForkPoint } from "../../store/store.js";
import type { Branches } from "../branches.js";
import type { Address, BranchAddress } from "../conversations.js";
import type { Ledger } from "../log/ledger.js";
import { type LedgerReading, LogReader } from "../log/reader.js";
import { Refusal, branchNotFound } from "../refusal.js";
import type { Services } from "../services.js";
import { MAIN_BRANCH, type Sessions, mergeMetadata } from "../sessions.js";
import type { NewInput } from "../turns/inbox.js";
import { cutAfter, cutBefore, findUnfinished } from "./cut.js";
import { BranchTree } from "./tree.js";

const MAX_BRANCHES = 1000;

type SessionAddress = Omit<BranchAddress, "branchId">;

export class Branching {
  constructor(
    private readonly services: Services,
    private readonly branches: Branches,
    private readonly sessions: Sessions,
  ) {}

  async list(address: SessionAddress): Promise<Branch[]> {
    const tree = await this.tree(address);
    return tree.rows.map((row) => tree.describe(row));
  }

  async get(address: BranchAddress): Promise<Branch> {
    const tree = await this.tree(address);
    return tree.describe(rowIn(tree, address));
  }

  async siblings(address: BranchAddress): Promise<Branch[]> {
    const tree = await this.tree(address);
    const group = tree.siblingsOf(rowIn(tree, address));
    return group.map((row) => tree.describe(row, group));
  }

  async update(address: BranchAddress, request: UpdateBranchRequest): Promise<Branch> {
    const { principal, sessionId, branchId } = address;
    await this.sessions.requireBranch(principal, sessionId, branchId);
    await this.services.store.updateBranch(sessionId, branchId, (details) =>
      changed(details, request),
    );
    return this.get(address);
  }

  create(address: Omit<Address, "branchId">, request: CreateBranchRequest): Promise<Branch> {
    this.services.deployments.require(address.agentId);
    return this.branches.exclusively(address.sessionId, async () => {
      const branchId = await this.#add(
        await this.tree(address),
        request.branchId,
        changed({}, request),
      );
      return this.get({ ...address, branchId });
    });
  }

  fork(address: Address, request: ForkBranchRequest): Promise<ForkedBranch> {
    const { sessionId } = address;
    this.services.deployments.require(address.agentId);
    return this.branches.exclusively(sessionId, async () => {
      const tree = await this.tree(address);
      const { fork, reading } = await this.#findForkPoint(tree, rowIn(tree, address), request);
      const firstInput = request.resend && inputToResend(address, reading.ledger, request);
      const branchId = await this.#add(
        tree,
        request.newBranchId,
        changed({ fork, firstInput }, request),
      );

      const branch = (await this.branches.load(sessionId, branchId, reading))!;
      await branch.log.flushed();
      return { ...(await this.get({ ...address, branchId })), runtimeRunId: branch.firstRunId };
    });
  }

  delete(address: BranchAddress, recursive: boolean): Promise<void> {
    const { sessionId, branchId } = address;
    return this.branches.exclusively(sessionId, async () => {
      const tree = await this.tree(address);
      const rows = tree.withDescendants(rowIn(tree, address));
      if (branchId === MAIN_BRANCH) {
        throw new Refusal("ProtectedBranch", 'The branch "main" goes only with its session.');
      }
      if (rows.length > 1 && !recursive) {
        const message = `The branch "${branchId}" has forks. Delete them first, or pass recursive=true.`;
        throw new Refusal("HasChildren", message);
      }
      const why = new Refusal("BranchNotFound", `The branch "${branchId}" was deleted.`);
      const remove = (): Promise<void> =>
        this.services.store.deleteBranches(rows.map(({ key }) => key));
      await this.branches.evict(sessionId, rows, why, remove);
    });
  }

  async tree({ principal, sessionId }: SessionAddress): Promise<BranchTree> {
    await this.sessions.get(principal, sessionId);
    return new BranchTree(await this.services.store.listBranches(sessionId));
  }

  async #findForkPoint(
    tree: BranchTree,
    source: BranchRow,
    { fromMessageId, beforeMessageId }: ForkBranchRequest,
  ): Promise<{ fork: ForkPoint; reading: LedgerReading }> {
    const reader = await LogReader.open(this.services.store, source, tree.rows);
    const view = { reader, end: source.head.position };
    const messageId = (fromMessageId ?? beforeMessageId)!;
    const cut = await (fromMessageId === undefined ? cutBefore : cutAfter)(view, messageId);
    if (cut === undefined) {
      throw new Refusal(
        "ForkMessageNotPresent",
        `The branch "${source.id}" has no message "${messageId}".`,
      );
    }
    const reading = await reader.ledgerAt(cut);
    const { ledger, at } = reading;
    const { messageCount, turnCount, lastMessageId } = ledger;

    // Editing an edit gives one more version of the same message, beside the others.
    const earlier = source.details.fork;
    const isSamePlace = earlier?.messageCount === messageCount && earlier.turnCount === turnCount;
    const hasSameFiles = [...ledger.files.values()].every(({ owner }) => owner !== source.key);
    if (beforeMessageId !== undefined && isSamePlace && hasSameFiles)
      return { fork: earlier, reading };

    const unfinished = await findUnfinished(view, cut, ledger.openMessages.keys());
    return {
      fork: {
        sourceId: source.id,
        at,
        messageId: lastMessageId,
        messageCount,
        turnCount,
        unfinished,
      },
      reading,
    };
  }

  async #add(
    { rows }: BranchTree,
    givenId: string | undefined,
    details: BranchDetails,
  ): Promise<string> {
    if (rows.length >= MAX_BRANCHES) {
      throw new Refusal(
        "TooLarge",
        `A session may have ${MAX_BRANCHES} branches. Delete some first.`,
      );
    }
    const id = givenId ?? crypto.randomUUID();
    const now = this.services.clock.now();
    const isNew = await this.services.store.createBranch({
      key: orderedId(),
      sessionId: rows[0]!.sessionId,
      id,
      createdAt: now,
      lastActivity: now,
      head: details.fork?.at ?? { position: 0, sequence: 0 },
      messageCount: details.fork?.messageCount ?? 0,
      // A fork has its first records to write, even if the server dies before it can.
      wakeAt: details.fork ? 0 : null,
      pinnedBundle: null,
      details,
    });
    if (isNew) return id;
    throw new Refusal("BranchExists", `The branch id "${id}" is taken. Choose another, or none.`);
  }
}

function rowIn(tree: BranchTree, { sessionId, branchId }: BranchAddress): BranchRow {
  const row = tree.find(branchId);
  if (!row) throw branchNotFound(sessionId, branchId);
  return row;
}

function changed(details: BranchDetails, request: UpdateBranchRequest): BranchDetails {
  const { name = details.name, description = details.description, tags = details.tags } = request;
  const metadata = request.metadata
    ? mergeMetadata(details.metadata ?? {}, request.metadata)
    : details.metadata;
  return { ...details, name, description, tags, metadata };
}

/** The input that was about to start its turn at the fork point, as if the caller had sent it. */
function inputToResend(
  { principal }: Address,
  ledger: Ledger,
  request: ForkBranchRequest,
): NewInput {
  const [input] = ledger.queue;
  const { text, responderId } = request.resend!;
  if (request.beforeMessageId === undefined) {
    throw new Refusal("InvalidInput", "resend goes with beforeMessageId, not with fromMessageId.");
  }
  const isItsTurn = input !== undefined && request.beforeMessageId.startsWith(`${input.runId}-`);
  if (!isItsTurn || (input.caller.kind !== "user" && !principal.isOperator)) {
    throw new Refusal("InvalidInput", "Only a turn that a user's input started can be sent again.");
  }
  const { agentId, type, payload, messages } = input;
  const caller = input.caller.kind === "user" ? principal.caller : input.caller;
  if (text === undefined) return { agentId, type, payload, messages, caller, responderId };
  if (type !== USER_MESSAGE) {
    throw new Refusal(
      "InvalidInput",
      `That turn was started by a "${type}" event, which has no text.`,
    );
  }
  return { agentId, type, payload: { ...(payload as object), text }, caller, responderId };
}
