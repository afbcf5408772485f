/** Lines from a keyboard or a pipe. Standard input is not touched until one is wanted. */
import {
  type Interface,
  clearScreenDown,
  createInterface,
  cursorTo,
  moveCursor,
} from "node:readline";
import { Writable } from "node:stream";
import { styled } from "../terminal.js";

const { stdin, stderr } = process;

export class LineInput {
  readonly isKeyboard = Boolean(stdin.isTTY && stderr.isTTY);
  #readline: Interface | undefined;
  readonly #lines: string[] = [];
  /** Typed with no prompt on show, so they cannot be answers to a question. */
  readonly #typedAhead: string[] = [];
  #isPrompting = false;
  #isClosed = false;

  constructor(
    private readonly onChange: () => void,
    private readonly onCtrlC: () => void,
  ) {}

  get hasEnded(): boolean {
    return this.#isClosed && this.#lines.length === 0;
  }

  /** A line typed at the prompt came first, as the first line of a paste does. */
  takeTypedAhead(): string | undefined {
    return this.#lines.length > 0 ? undefined : this.#typedAhead.shift();
  }

  /** The next line. If there is none yet, it shows the prompt and calls `onChange` later. */
  read(prompt: string): string | undefined {
    if (this.#lines.length > 0 || this.#isClosed) return this.#lines.shift();
    const readline = (this.#readline ??= this.#open());
    readline.resume();
    if (!this.isKeyboard || this.#isPrompting) return undefined;

    // Drawing a prompt starts by going up over the rows of the last one, so make room for them.
    readline.setPrompt(styled(stderr, prompt, "bold"));
    readline.prompt(true);
    stderr.write("\n".repeat(readline.getCursorPos().rows));
    this.#isPrompting = true;
    readline.prompt(true);
    return undefined;
  }

  /** What has been typed so far comes back with the next prompt. */
  hidePrompt(): void {
    if (!this.#isPrompting) return;
    this.#isPrompting = false;
    moveCursor(stderr, 0, -this.#readline!.getCursorPos().rows);
    cursorTo(stderr, 0);
    clearScreenDown(stderr);
  }

  close(): void {
    this.hidePrompt();
    this.#readline?.close();
  }

  #open(): Interface {
    const output = this.isKeyboard ? this.#echo() : undefined;
    return createInterface({ input: stdin, output, terminal: this.isKeyboard, crlfDelay: Infinity })
      .on("line", (line) => this.#onLine(line))
      .on("SIGCONT", () => this.#readline!.resume())
      .on("SIGINT", () => {
        this.#typedAhead.length = 0;
        this.onCtrlC();
      })
      .on("close", () => {
        this.#isClosed = true;
        this.onChange();
      });
  }

  #onLine(line: string): void {
    if (!this.isKeyboard) this.#readline!.pause();
    const isAhead = this.isKeyboard && !this.#isPrompting;
    (isAhead ? this.#typedAhead : this.#lines).push(line);
    this.#isPrompting = false;
    this.onChange();
  }

  /** The terminal, silent while there is no prompt, so that typing does not break into a reply. */
  #echo(): Writable {
    const output = new Writable({
      write: (chunk: Buffer, _encoding, done) => {
        if (this.#isPrompting) stderr.write(chunk);
        done();
      },
    });
    return Object.defineProperty(output, "columns", { get: () => stderr.columns });
  }
}
