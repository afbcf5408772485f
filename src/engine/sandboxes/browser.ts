/** A branch's sandboxes, as its owner looks into them. This never waits for a running command. */
import { posix } from "node:path";
import { contentTypeOf } from "../../effects/content-type.js";
import type {
  SandboxDifference,
  SandboxEntry,
  SandboxHistoryOptions,
  SandboxListOptions,
  SandboxSummary,
  SandboxVersion,
} from "../../protocol/sandbox.js";
import type { Branch } from "../branch.js";
import type { Download } from "../contents.js";
import type { BranchAddress } from "../conversations.js";
import { cleanName } from "../door/files.js";
import { Refusal } from "../refusal.js";
import type { Sessions } from "../sessions.js";
import type { Versions } from "./versions.js";
import type { Workspace } from "./workspace.js";

export interface SandboxAddress extends BranchAddress {
  name: string;
}

export class SandboxBrowser {
  constructor(private readonly sessions: Sessions) {}

  async all(address: BranchAddress): Promise<SandboxSummary[]> {
    const { log } = await this.sessions.loadBranch(address);
    const summaries = [...log.ledger.sandboxes].map(([name, { version }]) => ({ name, version }));
    await log.flushed();
    return summaries.filter(({ version }) => version > 0);
  }

  list(
    address: SandboxAddress,
    path: string,
    options: SandboxListOptions,
  ): Promise<SandboxEntry[]> {
    return this.#look(address, (versions) => versions.list(path, options));
  }

  history(address: SandboxAddress, options: SandboxHistoryOptions): Promise<SandboxVersion[]> {
    return this.#look(address, (versions) => versions.history(options));
  }

  diff(address: SandboxAddress, from: number, to?: number): Promise<SandboxDifference[]> {
    return this.#look(address, (versions) => versions.diff(from, to));
  }

  async download(address: SandboxAddress, given: string, version?: number): Promise<Download> {
    const workspace = workspaceOf(await this.sessions.loadBranch(address), address.name);
    const { path, bytes } = await workspace.readFile(given, version);
    const name = cleanName(posix.basename(path));
    return { content: { name, contentType: contentTypeOf(name, undefined) }, bytes };
  }

  async #look<Seen>(address: SandboxAddress, look: (versions: Versions) => Seen): Promise<Seen> {
    const branch = await this.sessions.loadBranch(address);
    const seen = look(await workspaceOf(branch, address.name).versions());
    await branch.log.flushed();
    return seen;
  }
}

function workspaceOf({ log, workspaces }: Branch, name: string): Workspace {
  if (log.ledger.sandboxes.has(name)) return workspaces.get(name);
  throw new Refusal("ContentNotFound", `This branch has no sandbox "${name}" with files.`);
}
