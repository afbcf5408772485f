import { OneAtATime } from "../protocol/one-at-a-time.js";
import {
  type Command,
  type CommandOutput,
  type CommandResult,
  type FirstPart,
  OUTPUT_STREAMS,
  SANDBOX_NAME,
  SANDBOX_NAME_ADVICE,
  type SandboxCall,
} from "../protocol/sandbox.js";
import type { ExecOptions, Sandbox, Sandboxes } from "../sdk/sandbox.js";
import { copyContent, receiveContent, sendContent } from "./content.js";
import type { Effects } from "./effects.js";

/** The server takes calls as they come, so none may overtake a write that is still being sent. */
class OrderedCalls {
  readonly #order = new OneAtATime();

  constructor(readonly effects: Effects) {}

  make<Result>(call: SandboxCall): Promise<Result> {
    return this.prepare(() => call);
  }

  async prepare<Result>(getCall: () => SandboxCall | Promise<SandboxCall>): Promise<Result> {
    // In an object, or the next call would wait for this one's result.
    const { result } = await this.#order.run(async () => ({
      result: this.effects.call<Result>(await getCall()),
    }));
    return result;
  }
}

export function createSandboxes(effects: Effects): Sandboxes {
  let calls: OrderedCalls | undefined;
  return {
    async open(name) {
      calls ??= new OrderedCalls(effects);
      if (typeof name === "string" && SANDBOX_NAME.test(name)) return createSandbox(calls, name);
      throw new TypeError(`A sandbox's name ${SANDBOX_NAME_ADVICE}.`);
    },
  };
}

function createSandbox(calls: OrderedCalls, name: string): Sandbox {
  const { effects } = calls;

  async function readFile(
    path: string,
    options: string | { encoding?: string; version?: number } = {},
  ): Promise<Uint8Array | string> {
    if (typeof options === "string") return readFile(path, { encoding: options });
    const { encoding, version } = options;
    if (encoding !== undefined && encoding !== "utf8") {
      throw new TypeError('readFile gives bytes, or text with "utf8".');
    }
    const first = await calls.make<FirstPart>({ kind: "sandbox.read", name, path, version });
    const bytes = await receiveContent(first, (offset) =>
      effects.call({ kind: "sandbox.content", name, hash: first.hash, offset }),
    );
    return encoding ? new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes) : bytes;
  }

  return {
    name,
    readFile: readFile as Sandbox["readFile"],
    async writeFile(path, content, options) {
      const bytes = copyContent(content, "writeFile");
      const write = { kind: "sandbox.write", name, path, mode: options?.mode } as const;
      await calls.prepare(async () => ({ ...write, ...(await sendContent(effects, bytes)) }));
    },
    list: (path = "", options) => calls.make({ ...options, kind: "sandbox.list", name, path }),
    remove: (path) => calls.make({ kind: "sandbox.remove", name, path }),
    exec: (command, options = {}) => exec(calls, name, command, options),
    history: (options) => calls.make({ ...options, kind: "sandbox.history", name }),
    diff: (from, to) => calls.make({ kind: "sandbox.diff", name, from, to }),
    restore: (version) => calls.make({ kind: "sandbox.restore", name, version }),
  };
}

async function exec(
  calls: OrderedCalls,
  name: string,
  command: Command,
  { timeoutMs, onOutput }: ExecOptions,
): Promise<CommandResult> {
  const call = { kind: "sandbox.exec", name, command, timeoutMs } as const;
  if (!onOutput) return calls.make(call);

  const watch = await calls.make<string>({ kind: "sandbox.watch" });
  const running = calls.make<CommandResult>({ ...call, watch });
  // It may fail while output is still being handed over. That is thrown below.
  running.catch(() => {});

  const seen = { stdout: 0, stderr: 0 };
  const handOver = async (output: CommandOutput): Promise<void> => {
    for (const stream of OUTPUT_STREAMS) {
      seen[stream] += output[stream].length;
      if (output[stream] !== "") await onOutput(output[stream], stream);
    }
  };
  const next = (): Promise<CommandOutput | null> =>
    calls.make({ kind: "sandbox.output", watch, seen: { ...seen } });
  for (let output; (output = await next());) await handOver(output);

  const result = await running;
  await handOver({
    stdout: result.stdout.slice(seen.stdout),
    stderr: result.stderr.slice(seen.stderr),
  });
  return result;
}
