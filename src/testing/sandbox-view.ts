import type { SandboxAddress } from "../engine/sandboxes/browser.js";
import type {
  SandboxDifference,
  SandboxEntry,
  SandboxHistoryOptions,
  SandboxListOptions,
  SandboxVersion,
} from "../protocol/sandbox.js";
import type { Harness } from "./harness.js";

/** What a test can see of one sandbox: the same as its owner can. */
export class SandboxView {
  constructor(
    private readonly harness: Harness,
    private readonly address: SandboxAddress,
  ) {}

  readFile(path: string): Promise<Uint8Array>;
  readFile(path: string, encoding: "utf8"): Promise<string>;
  async readFile(path: string, encoding?: "utf8"): Promise<Uint8Array | string> {
    const { bytes } = await this.harness.act(({ sandboxes }) =>
      sandboxes.download(this.address, path),
    );
    return encoding ? Buffer.from(bytes).toString() : new Uint8Array(bytes);
  }

  list(path = "", options: SandboxListOptions = {}): Promise<SandboxEntry[]> {
    return this.harness.act(({ sandboxes }) => sandboxes.list(this.address, path, options));
  }

  history(options: SandboxHistoryOptions = {}): Promise<SandboxVersion[]> {
    return this.harness.act(({ sandboxes }) => sandboxes.history(this.address, options));
  }

  diff(from: number, to?: number): Promise<SandboxDifference[]> {
    return this.harness.act(({ sandboxes }) => sandboxes.diff(this.address, from, to));
  }
}
