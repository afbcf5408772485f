/** One sandbox of a loaded branch. The agent's calls on it take turns, in the order they were made. */
import { createHash } from "node:crypto";
import { OneAtATime } from "../../protocol/one-at-a-time.js";
import { READ_PART_BYTES } from "../../protocol/parts.js";
import {
  type CommandResult,
  type FirstPart,
  MAX_SANDBOX_FILE_BYTES,
  type SandboxJob,
  type SandboxLimits,
  type TreeChange,
  type WorkspaceCall,
  isSameEntry,
} from "../../protocol/sandbox.js";
import type { Branch } from "../branch.js";
import { Refusal } from "../refusal.js";
import { Draft } from "./draft.js";
import { checkNewPath, invalid, parentsOf, resolvePath } from "./paths.js";
import { Versions, sizeOf } from "./versions.js";

const FILE_MODE = 0o644;
const FOLDER_MODE = 0o755;

type CallOf<Kind> = Extract<WorkspaceCall, { kind: Kind }>;
export type Task = Pick<SandboxJob, "limits" | "signal" | "onOutput">;

export class Workspace {
  #loading: Promise<Versions> | undefined;
  readonly #calls = new OneAtATime();

  constructor(
    private readonly branch: Branch,
    private readonly name: string,
  ) {}

  /** Read from the log at first use, so a turn that leaves the sandbox alone pays nothing for it. */
  versions(): Promise<Versions> {
    return (this.#loading ??= this.#load().catch((error: unknown) => {
      this.#loading = undefined;
      throw error;
    }));
  }

  async readFile(path: string, version?: number): Promise<{ path: string; bytes: Uint8Array }> {
    const versions = await this.versions();
    const file = versions.findFile(path, version);
    await this.branch.log.flushed();
    return { path: file.path, bytes: await versions.readBlob(this.name, file.hash) };
  }

  /** Content never changes, so this need not wait its turn. It gives base64. */
  async readPart(hash: string, start: number): Promise<string> {
    const versions = await this.versions();
    if (!versions.hasBlob(hash)) throw new TypeError("Pass a hash that sandbox.read gave.");
    await this.branch.log.flushed();
    const bytes = await versions.readBlob(this.name, hash, { start, end: start + READ_PART_BYTES });
    return Buffer.from(bytes).toString("base64");
  }

  perform(call: WorkspaceCall, task: Task): Promise<unknown> {
    return this.#calls.run(() => this.#perform(call, task));
  }

  async #load(): Promise<Versions> {
    const { log, services } = this.branch;
    const last = log.ledger.sandboxes.get(this.name)?.position;
    const { versions, unfinished } = await Versions.read(services.store, log.reader, last);
    await new Draft(log, this.name, versions, unfinished).abandon();
    return versions;
  }

  async #perform(call: WorkspaceCall, task: Task): Promise<unknown> {
    const versions = await this.versions();
    task.signal.throwIfAborted();
    switch (call.kind) {
      case "sandbox.read": {
        const { hash, size } = versions.findFile(call.path, call.version);
        return { hash, sizeBytes: size, data: await this.readPart(hash, 0) } satisfies FirstPart;
      }
      case "sandbox.list":
        return versions.list(call.path, call);
      case "sandbox.history":
        return versions.history(call);
      case "sandbox.diff":
        return versions.diff(call.from, call.to);
      case "sandbox.write":
        return this.#write(versions, call, task);
      case "sandbox.remove":
        return this.#remove(versions, call, task);
      case "sandbox.restore":
        return this.#apply(versions, call, task, versions.changesBackTo(call.version));
      case "sandbox.exec":
        return this.#exec(versions, call, task);
    }
  }

  #write(versions: Versions, call: CallOf<"sandbox.write">, task: Task): Promise<void> | undefined {
    const { tree } = versions;
    const path = resolvePath(tree, call.path);
    const earlier = tree.get(path);
    if (!earlier) checkNewPath(path);
    if (path === "" || (earlier && earlier.kind !== "file")) {
      throw invalid(call.path, "is a folder, not a file");
    }
    const bytes = Buffer.from(call.data, "base64");
    const hash = createHash("sha256").update(bytes).digest("hex");
    const mode = call.mode ?? earlier?.mode ?? FILE_MODE;
    const entry = { kind: "file", mode, size: bytes.length, hash } as const;
    if (isSameEntry(entry, earlier)) return undefined;

    const changes = parentsOf(path)
      .filter((folder) => !tree.has(folder))
      .map((folder): TreeChange => [folder, { kind: "folder", mode: FOLDER_MODE }]);
    changes.push([path, entry]);
    const growth = bytes.length - sizeOf(earlier);
    checkRoom(task.limits, {
      fileBytes: bytes.length,
      diskBytes: growth > 0 ? versions.bytes + growth : 0,
      files: earlier ? 0 : tree.size + changes.length,
    });
    return this.#apply(versions, call, task, changes, bytes);
  }

  async #remove(versions: Versions, call: CallOf<"sandbox.remove">, task: Task): Promise<boolean> {
    const { tree } = versions;
    const path = resolvePath(tree, call.path, { followLast: false });
    if (path === "") throw invalid(call.path, "is the workspace itself. To empty it, restore(0)");
    const entry = tree.get(path);
    if (!entry) return false;
    const held = entry.kind === "folder" ? versions.list(path, { recursive: true }) : [];
    const changes = [{ path }, ...held].map((gone): TreeChange => [gone.path, null]);
    await this.#apply(versions, call, task, changes);
    return true;
  }

  async #exec(
    versions: Versions,
    call: CallOf<"sandbox.exec">,
    task: Task,
  ): Promise<CommandResult> {
    const { log, services } = this.branch;
    const { name } = this;
    const timeoutMs = Math.min(call.timeoutMs ?? Infinity, task.limits.timeoutMs);
    let committed: Promise<void> | undefined;
    return this.#change(versions, call, task, (draft) =>
      services.sandboxHost.run({
        ...task,
        group: log.key,
        userId: this.branch.session.userId,
        name,
        command: call.command,
        limits: { ...task.limits, timeoutMs },
        tree: versions.tree,
        async readBlob(hash) {
          await (committed ??= log.flushed());
          return versions.readBlob(name, hash);
        },
        onChange: (change, bytes) => draft.add(change, bytes),
      }),
    );
  }

  #apply(
    versions: Versions,
    call: WorkspaceCall,
    task: Task,
    changes: TreeChange[],
    bytes?: Uint8Array,
  ): Promise<void> {
    return this.#change(versions, call, task, async (draft) => {
      for (const change of changes) await draft.add(change, bytes);
    });
  }

  /** Nothing may wait for I/O between this and the call's result, or they could be committed apart. */
  async #change<Result>(
    versions: Versions,
    call: WorkspaceCall,
    { signal }: Task,
    fill: (draft: Draft) => Promise<Result>,
  ): Promise<Result> {
    const { log, services } = this.branch;
    const draft = new Draft(log, this.name, versions);
    try {
      const result = await fill(draft);
      signal.throwIfAborted();
      draft.finish(describeCall(call), services.clock.now());
      return result;
    } catch (error) {
      await draft.abandon();
      throw error;
    }
  }
}

/** Such as `write notes.txt`. */
export function describeCall(call: WorkspaceCall): string {
  const verb = call.kind.slice("sandbox.".length);
  if ("command" in call) return `${verb} ${[call.command].flat().join(" ")}`;
  if ("path" in call) return `${verb} ${call.path}`;
  return "version" in call ? `${verb} ${call.version}` : verb;
}

function checkRoom(
  limits: SandboxLimits,
  needed: { fileBytes: number; diskBytes: number; files: number },
): void {
  if (needed.fileBytes > MAX_SANDBOX_FILE_BYTES) {
    throw new Refusal("TooLarge", `A file may be ${MAX_SANDBOX_FILE_BYTES} bytes at most.`);
  }
  for (const limit of ["diskBytes", "files"] as const) {
    if (needed[limit] <= limits[limit]) continue;
    throw new Refusal(
      "TooLarge",
      `This would take the sandbox past sandboxes.${limit}, which is ${limits[limit]}. ` +
        "Remove some files, or raise it in dormer.config.ts.",
    );
  }
}
