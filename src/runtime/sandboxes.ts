import {
  type Command,
  type CommandOutput,
  type CommandResult,
  OUTPUT_STREAMS,
  SANDBOX_NAME,
  SANDBOX_NAME_ADVICE,
} from "../protocol/sandbox.js";
import type { ExecOptions, Sandbox, Sandboxes } from "../sdk/sandbox.js";
import { encodeContent, fromBase64 } from "./bytes.js";
import type { Effects } from "./effects.js";

export function createSandboxes(effects: Effects): Sandboxes {
  return {
    async open(name) {
      if (typeof name === "string" && SANDBOX_NAME.test(name)) return createSandbox(effects, name);
      throw new TypeError(`A sandbox's name ${SANDBOX_NAME_ADVICE}.`);
    },
  };
}

function createSandbox(effects: Effects, name: string): Sandbox {
  async function readFile(
    path: string,
    options: string | { encoding?: string; version?: number } = {},
  ): Promise<Uint8Array | string> {
    if (typeof options === "string") return readFile(path, { encoding: options });
    const { encoding, version } = options;
    if (encoding !== undefined && encoding !== "utf8") {
      throw new TypeError('readFile gives bytes, or text with "utf8".');
    }
    const bytes = fromBase64(await effects.call({ kind: "sandbox.read", name, path, version }));
    return encoding ? new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes) : bytes;
  }

  return {
    name,
    readFile: readFile as Sandbox["readFile"],
    async writeFile(path, content, options) {
      const data = encodeContent(content, "writeFile");
      await effects.call({ kind: "sandbox.write", name, path, data, mode: options?.mode });
    },
    list: (path = "", options) => effects.call({ ...options, kind: "sandbox.list", name, path }),
    remove: (path) => effects.call({ kind: "sandbox.remove", name, path }),
    exec: (command, options = {}) => exec(effects, name, command, options),
    history: (options) => effects.call({ ...options, kind: "sandbox.history", name }),
    diff: (from, to) => effects.call({ kind: "sandbox.diff", name, from, to }),
    restore: (version) => effects.call({ kind: "sandbox.restore", name, version }),
  };
}

async function exec(
  effects: Effects,
  name: string,
  command: Command,
  { timeoutMs, onOutput }: ExecOptions,
): Promise<CommandResult> {
  const call = { kind: "sandbox.exec", name, command, timeoutMs } as const;
  if (!onOutput) return effects.call(call);

  const watch = await effects.call<string>({ kind: "sandbox.watch" });
  const running = effects.call<CommandResult>({ ...call, watch });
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
    effects.call({ kind: "sandbox.output", watch, seen: { ...seen } });
  for (let output; (output = await next());) await handOver(output);

  const result = await running;
  await handOver({
    stdout: result.stdout.slice(seen.stdout),
    stderr: result.stderr.slice(seen.stderr),
  });
  return result;
}
