/** A branch's sandboxes, as the door sees them. */
import type { Call } from "../../protocol/effects.js";
import type { SandboxCall, WorkspaceCall } from "../../protocol/sandbox.js";
import type { Branch } from "../branch.js";
import type { Performance } from "../door/performance.js";
import { Refusal } from "../refusal.js";
import { LiveOutput } from "./live-output.js";
import { Workspace } from "./workspace.js";

const MAX_SANDBOXES = 16;
const WRITES = ["sandbox.write", "sandbox.remove", "sandbox.restore", "sandbox.exec"];

export function isSandboxCall(call: Call): call is SandboxCall {
  return call.kind.startsWith("sandbox.");
}

export class Workspaces {
  readonly #open = new Map<string, Workspace>();
  readonly #watched = new Map<string, LiveOutput>();

  constructor(private readonly branch: Branch) {}

  get(name: string): Workspace {
    let workspace = this.#open.get(name);
    if (workspace) return workspace;
    const stored = this.branch.log.ledger.sandboxes;
    const names = new Set([...stored.keys(), ...this.#open.keys()]);
    if (!stored.has(name) && names.size >= MAX_SANDBOXES) {
      const message = `A branch may have ${MAX_SANDBOXES} sandboxes. Use folders within one.`;
      throw new Refusal("TooLarge", message);
    }
    this.#open.set(name, (workspace = new Workspace(this.branch, name)));
    return workspace;
  }

  async perform(call: SandboxCall, performance: Performance): Promise<unknown> {
    if (WRITES.includes(call.kind)) {
      performance.checkWrite();
      performance.noteWrite();
    } else {
      performance.noteStart();
    }
    if (call.kind === "sandbox.watch") return performance.key;
    if (call.kind === "sandbox.content") {
      return { data: await this.get(call.name).readPart(call.hash, call.offset) };
    }
    if (call.kind !== "sandbox.output") return this.#performOn(call, performance);
    return (await this.#watched.get(call.watch)?.after(call.seen)) ?? null;
  }

  async #performOn(call: WorkspaceCall, { instance, signal }: Performance): Promise<unknown> {
    const watch = call.kind === "sandbox.exec" ? call.watch : undefined;
    const output = watch === undefined ? undefined : new LiveOutput();
    if (output) this.#watched.set(watch!, output);
    try {
      return await this.get(call.name).perform(call, {
        limits: instance.deployment.manifest.sandboxes,
        signal,
        onOutput: (stream, text) => output?.add(stream, text),
      });
    } finally {
      output?.end();
      if (output) this.#watched.delete(watch!);
    }
  }
}
