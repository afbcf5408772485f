/** Tools with which a model works in a sandbox. */
import { OneAtATime } from "../protocol/one-at-a-time.js";
import { wellFormed } from "../protocol/text.js";
import type { Sandbox } from "./sandbox.js";
import type { Tool } from "./tool.js";

/** A model pays for all that it is shown, at every later step. */
const SHOWN_CHARS = 30_000;

export type SandboxTools = Record<"read_file" | "write_file" | "edit_file" | "run_command", Tool>;

const path = { type: "string", description: "A path in the workspace, such as src/main.py" };

/** For `ctx.reply({ tools })`. */
export function sandboxTools(box: Sandbox): SandboxTools {
  // A model's calls start together, but an edit must see what the one before it wrote. `queue` is for
  // `ctx.reply`, which may wait for approval first. Other loops call `execute` directly.
  const calls = new OneAtATime();
  const inTurn = <Args>(
    run: (box: Sandbox, args: Args) => Promise<unknown>,
  ): Pick<Tool, "queue" | "execute"> => ({
    queue: `sandbox ${box.name}`,
    execute: (args: Args) => calls.run(() => run(box, args)),
  });

  return {
    read_file: {
      description: "Read a text file in the workspace.",
      inputSchema: objectOf(
        { path },
        { offset: { type: "integer", minimum: 0, description: "The character to start from" } },
      ),
      ...inTurn(read),
    },
    write_file: {
      description: "Create or replace a text file in the workspace, and any folders it needs.",
      inputSchema: objectOf({ path, content: { type: "string" } }),
      ...inTurn(write),
    },
    edit_file: {
      description: "Replace text in a file. oldText must occur in it exactly once.",
      inputSchema: objectOf({
        path,
        oldText: { type: "string", minLength: 1 },
        newText: { type: "string" },
      }),
      ...inTurn(edit),
    },
    run_command: {
      description:
        "Run a shell command in the workspace. There is no network. " +
        "Only files in the workspace last from one command to the next.",
      inputSchema: objectOf({ command: { type: "string" } }),
      ...inTurn(run),
    },
  };
}

async function read(box: Sandbox, args: { path: string; offset?: number }): Promise<string> {
  const { path, offset = 0 } = args;
  const text = await readText(box, path);
  const end = offset + SHOWN_CHARS;
  const more = end < text.length ? `\n[There is more. Read on with offset ${end}.]` : "";
  return wellFormed(text.slice(offset, end)) + more;
}

async function write(box: Sandbox, args: { path: string; content: string }): Promise<string> {
  await box.writeFile(args.path, args.content);
  return `Wrote ${args.path}.`;
}

async function edit(
  box: Sandbox,
  { path, oldText, newText }: { path: string; oldText: string; newText: string },
): Promise<string> {
  const text = await readText(box, path);
  const start = text.indexOf(oldText);
  if (start === -1)
    throw new Error(`oldText is not in ${path}. Read it, and copy the text exactly.`);
  if (text.includes(oldText, start + 1)) {
    throw new Error(`oldText is in ${path} more than once. Include more of the text around it.`);
  }
  await box.writeFile(path, text.slice(0, start) + newText + text.slice(start + oldText.length));
  return `Edited ${path}.`;
}

async function run(box: Sandbox, { command }: { command: string }): Promise<object> {
  const result = await box.exec(command);
  return { ...result, stdout: shorten(result.stdout), stderr: shorten(result.stderr) };
}

/** Strict, or an edit would damage the bytes that are not text. */
async function readText(box: Sandbox, path: string): Promise<string> {
  const bytes = await box.readFile(path);
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new Error(`${path} is not UTF-8 text. Use a command on it instead.`);
  }
}

function shorten(text: string): string {
  if (text.length <= SHOWN_CHARS) return text;
  const gap = `\n[${text.length - SHOWN_CHARS} characters are left out.]\n`;
  return wellFormed(text.slice(0, SHOWN_CHARS / 2) + gap + text.slice(-SHOWN_CHARS / 2));
}

function objectOf(required: object, optional: object = {}): object {
  const properties = { ...required, ...optional };
  return { type: "object", properties, required: Object.keys(required) };
}
