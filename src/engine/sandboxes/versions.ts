/** What a workspace's records add up to: its latest tree, and the way back to each earlier one. */
import { setImmediate as otherWork } from "node:timers/promises";
import {
  type SandboxDifference,
  type SandboxEntry,
  type SandboxHistoryOptions,
  type SandboxListOptions,
  type SandboxVersion,
  type Tree,
  type TreeChange,
  type TreeEntry,
  isSameEntry,
} from "../../protocol/sandbox.js";
import type { ByteRange, Store } from "../../store/store.js";
import type { LogReader } from "../log/reader.js";
import type { SandboxStep } from "../log/records.js";
import { Refusal } from "../refusal.js";
import { isoTime } from "../time.js";
import { invalid, resolvePath } from "./paths.js";

const DEFAULT_HISTORY = 100;
const CHANGES_BETWEEN_PAUSES = 5000;

interface Edit {
  path: string;
  before: TreeEntry | undefined;
  after: TreeEntry | undefined;
}

export class Versions {
  readonly tree = new Map<string, TreeEntry>();
  /** The size of the tree's files. */
  bytes = 0;
  /** The position of the latest version's last record. */
  position: number | null = null;
  /** For each blob that some version has, the key of the branch that keeps it. */
  readonly #owners = new Map<string, string>();
  readonly #versions: { time: number; cause: string; edits: Edit[] }[] = [];

  constructor(private readonly store: Store) {}

  /** `unfinished` are the steps at the end that belong to no version. */
  static async read(
    store: Store,
    reader: LogReader,
    last: number | undefined,
  ): Promise<{ versions: Versions; unfinished: SandboxStep[] }> {
    const versions = new Versions(store);
    let steps: SandboxStep[] = [];
    let changesAdded = 0;
    for (const step of await readSteps(reader, last ?? null)) {
      steps.push(step);
      changesAdded += step.changes.length;
      if (!step.version) continue;
      versions.add(steps, reader.stretches.find(({ end }) => step.position < end.position)!.key);
      steps = [];
      if (changesAdded < CHANGES_BETWEEN_PAUSES) continue;
      changesAdded = 0;
      await otherWork();
    }
    return { versions, unfinished: steps };
  }

  get latest(): number {
    return this.#versions.length;
  }

  /** `owner` is the branch that wrote these steps. */
  add(steps: SandboxStep[], owner: string): void {
    const edits: Edit[] = [];
    for (const [path, entry] of steps.flatMap(({ changes }) => changes)) {
      const edit = { path, before: this.tree.get(path), after: entry ?? undefined };
      edits.push(edit);
      this.bytes += sizeOf(edit.after) - sizeOf(edit.before);
      put(this.tree, edit);
      if (entry?.kind === "file" && !this.hasBlob(entry.hash)) this.#owners.set(entry.hash, owner);
    }
    const { position, version } = steps.at(-1)!;
    this.position = position;
    this.#versions.push({ ...version!, edits });
  }

  hasBlob(hash: string): boolean {
    return this.#owners.has(hash);
  }

  /** The version that brought it must have been committed. */
  findBlob(name: string, hash: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    return this.store.readBlob(this.#owners.get(hash)!, blobId(name, hash), range);
  }

  async readBlob(name: string, hash: string, range?: ByteRange): Promise<Uint8Array> {
    const bytes = await this.findBlob(name, hash, range);
    if (bytes) return bytes;
    throw new Refusal("ContentNotFound", `The sandbox "${name}" has been deleted with its branch.`);
  }

  findFile(given: string, version?: number): Extract<SandboxEntry, { kind: "file" }> {
    const tree = this.#treeAt(version);
    const path = resolvePath(tree, given);
    const entry = tree.get(path);
    if (entry?.kind === "file") return { path, ...entry };
    throw entry || path === "" ? invalid(given, "is a folder, not a file") : notFound(given);
  }

  /** In order of path. A file lists itself. */
  list(given: string, { recursive = false, version }: SandboxListOptions): SandboxEntry[] {
    const tree = this.#treeAt(version);
    const folder = resolvePath(tree, given);
    const entry = tree.get(folder);
    if (!entry && folder !== "") throw notFound(given);
    if (entry?.kind === "file") return [{ path: folder, ...entry }];
    const prefix = folder === "" ? "" : `${folder}/`;
    return [...tree.keys()]
      .filter(
        (path) => path.startsWith(prefix) && (recursive || !path.includes("/", prefix.length)),
      )
      .sort()
      .map((path) => ({ path, ...tree.get(path)! }));
  }

  /** Newest first. */
  history({ limit = DEFAULT_HISTORY, before = Infinity }: SandboxHistoryOptions): SandboxVersion[] {
    const end = Math.max(0, Math.min(this.latest, before - 1));
    const start = Math.max(0, end - limit);
    const page = this.#versions.slice(start, end).map(({ time, cause, edits }, index) => ({
      version: start + index + 1,
      createdAt: isoTime(time),
      cause,
      changedPaths: edits.length,
    }));
    return page.reverse();
  }

  /** Oldest first. */
  *all(): Generator<{ version: SandboxVersion; changes: TreeChange[] }> {
    for (const [index, { edits }] of this.#versions.entries()) {
      const [version] = this.history({ limit: 1, before: index + 2 });
      yield { version: version!, changes: edits.map(toChange) };
    }
  }

  diff(from: number, to = this.latest): SandboxDifference[] {
    return this.#editsBetween(from, to)
      .sort((a, b) => (a.path < b.path ? -1 : 1))
      .map(({ path, before, after }) => ({
        path,
        change: !before ? "added" : !after ? "removed" : "modified",
      }));
  }

  /** What turns the latest tree into that version's. */
  changesBackTo(version: number): TreeChange[] {
    return this.#editsBetween(this.latest, version).map(toChange);
  }

  #treeAt(version = this.latest): Tree {
    if (version === this.latest) return this.tree;
    const tree = new Map(this.tree);
    for (const edit of this.#editsBetween(this.latest, version)) put(tree, edit);
    return tree;
  }

  #editsBetween(from: number, to: number): Edit[] {
    const [first, last] = [Math.min(from, to), Math.max(from, to)];
    if (last > this.latest) {
      const message = `The sandbox has no version ${last}. Its latest is ${this.latest}.`;
      throw new Refusal("VersionNotFound", message);
    }
    const merged = new Map<string, Edit>();
    for (const { edits } of this.#versions.slice(first, last)) {
      for (const edit of edits) {
        merged.set(edit.path, { ...edit, before: (merged.get(edit.path) ?? edit).before });
      }
    }
    const edits = [...merged.values()].filter(({ before, after }) => !isSameEntry(before, after));
    if (from <= to) return edits;
    return edits.map(({ path, before, after }) => ({ path, before: after, after: before }));
  }
}

/** Workspaces share no blobs, so one can free its own without asking the others. */
export function blobId(name: string, hash: string): string {
  return `${name}/${hash}`;
}

export function sizeOf(entry: TreeEntry | null | undefined): number {
  return entry?.kind === "file" ? entry.size : 0;
}

function toChange({ path, after }: Edit): TreeChange {
  return [path, after ?? null];
}

function put(tree: Map<string, TreeEntry>, { path, after }: Edit): void {
  if (after) tree.set(path, after);
  else tree.delete(path);
}

function notFound(path: string): Refusal {
  return new Refusal("ContentNotFound", `The sandbox has nothing at "${path}".`);
}

/** Oldest first. Each step names the one before it, so pages of the log that hold none are not read. */
async function readSteps(reader: LogReader, last: number | null): Promise<SandboxStep[]> {
  const steps: SandboxStep[] = [];
  for (let position = last; position !== null;) {
    const newest: number = position;
    const page = (await reader.backward(newest + 1).next()).value as string[] | undefined;
    if (!page) throw new Refusal("BranchNotFound", "The sandbox's branch has been deleted.");
    while (position !== null && newest - position < page.length) {
      const [, , step] = JSON.parse(page[newest - position]!) as [string, string, SandboxStep];
      steps.push(step);
      position = step.previous;
    }
    await otherWork();
  }
  return steps.reverse();
}
