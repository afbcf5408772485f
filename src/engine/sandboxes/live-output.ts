import type { CommandOutput, OutputStream } from "../../protocol/sandbox.js";

/** What a running command has printed. The reader says how far it has come, so a replay can too. */
export class LiveOutput {
  readonly #text: CommandOutput = { stdout: "", stderr: "" };
  #hasEnded = false;
  #wake: (() => void)[] = [];

  add(stream: OutputStream, text: string): void {
    this.#text[stream] += text;
    this.#wakeReaders();
  }

  end(): void {
    this.#hasEnded = true;
    this.#wakeReaders();
  }

  /** Gives `null` once the command has ended. Its result then has whatever is left. */
  async after(seen: Record<OutputStream, number>): Promise<CommandOutput | null> {
    while (!this.#hasEnded) {
      const stdout = this.#text.stdout.slice(seen.stdout);
      const stderr = this.#text.stderr.slice(seen.stderr);
      if (stdout !== "" || stderr !== "") return { stdout, stderr };
      await new Promise<void>((resolve) => this.#wake.push(resolve));
    }
    return null;
  }

  #wakeReaders(): void {
    for (const wake of this.#wake.splice(0)) wake();
  }
}
