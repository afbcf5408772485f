/** Dormer as a user gets it: installed outside the checkout, and run from a shell. */
import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { chatWith } from "../cli/agents.js";
import { MAIN, ROOT, lineWith, paste, whenReady } from "../cli/processes.js";
import { openTerminal } from "../package/terminal.js";
import { agentFolder, onMessage, scratchFolder, serve, writeFiles } from "../support/server.js";

vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 });

const NOT_SOURCE = ["node_modules", "dist", ".git", ".dormer", "coverage"];

async function succeed(line, options) {
  const running = paste(line, { input: "", ...options });
  expect((await running.exit).code, `${line}\n${running.output}`).toBe(0);
  return running.stdout;
}

/** Runs the chat line that `dormer dev` prints, and gives it with the reply. */
async function devAndChat(line, options) {
  const dev = await whenReady(paste(`${line} --port 0`, options));
  const chatLine = lineWith(dev.stdout, "dormer chat ");
  const reply = await succeed(`${chatLine} Hello`, options);
  dev.signalGroup("SIGINT");
  await dev.exit;
  return { launcher: chatLine.split(" chat ")[0], reply };
}

describe("installing", () => {
  let work, repository, clone, tarball;

  beforeAll(async () => {
    work = mkdtempSync(path.join(tmpdir(), "dormer-package-"));
    [repository, clone] = ["repository", "clone"].map((name) => path.join(work, name));
    const filter = (file) => !NOT_SOURCE.includes(path.basename(file));
    cpSync(ROOT, repository, { recursive: true, filter });

    const script = `git init -q && git add . &&
      git -c user.name=test -c user.email=test@example.com commit -qm Test &&
      git clone -q . ../clone && cd ../clone && npm pack --pack-destination ..`;
    await promisify(execFile)("sh", ["-c", script], { cwd: repository, maxBuffer: Infinity });
    tarball = path.join(
      work,
      readdirSync(work).find((name) => name.endsWith(".tgz")),
    );
  });
  afterAll(() => rmSync(work, { recursive: true, force: true }));

  it("starts from a fresh clone with npm start alone", async () => {
    const cwd = scratchFolder();
    await succeed(`git clone -q ${repository} .`, { cwd });
    const starting = paste("npm start -- --port 0", { cwd });
    await expect.poll(() => starting.output, { timeout: 300_000 }).toContain("Dormer is ready");
    const { stdout } = await whenReady(starting);
    expect(await succeed(`${lineWith(stdout, " chat notes")} milk`, { cwd })).toContain("note 1");
    expect(await succeed("git status --porcelain", { cwd })).toBe("");
  });

  it.each([
    ["the tarball, with no install script", () => `--ignore-scripts ${tarball}`, "class"],
    ["a Git URL", () => `--allow-git=all git+file://${repository}`, "decorators"],
  ])("goes from %s to a reply", async (_source, what, template) => {
    const cwd = writeFiles(scratchFolder(), { "package.json": "{}" });
    await succeed(`npm install ${what()}`, { cwd });
    const advice = await succeed(`npx --no -- dormer init --template ${template}`, { cwd });
    expect(advice).toContain("Start it:\n  npx dormer dev\n");

    expect(await devAndChat("npx --no -- dormer dev", { cwd })).toEqual({
      launcher: "npx dormer",
      reply: "Message 1. You said: Hello\n",
    });
    const imports = `await import("dormer"); await import("dormer/config");
      await import("dormer/operator");
      console.log(typeof (await import("dormer/client")).AgentClient,
        typeof (await import("dormer/server")).startServer)`;
    const types = await succeed(`node --input-type=module -e '${imports}'`, { cwd });
    expect(types).toBe("function function\n");
  });

  it.each(["class", "decorators"])(
    "makes a %s project that outlives the global install it came from, and a move",
    async (template) => {
      const [prefix, cwd] = [scratchFolder(), scratchFolder()];
      await succeed(`npm install --global --prefix ${prefix} ${tarball}`, { cwd });
      const env = { PATH: `${prefix}/bin:${process.env.PATH}` };
      await succeed(`dormer init bot --template ${template}`, { cwd, env });
      expect((await devAndChat("dormer dev bot", { cwd, env })).launcher).toBe("dormer");

      rmSync(prefix, { recursive: true });
      const moved = { cwd: path.join(cwd, "moved") };
      renameSync(path.join(cwd, "bot"), moved.cwd);
      await succeed("npm install && npm run check", moved);
      expect(await devAndChat("npm run dev --", moved)).toEqual({
        launcher: "npx dormer",
        reply: "Message 1. You said: Hello\n",
      });
    },
  );

  it("prints curl lines that work", async () => {
    const line = `node ${clone}/dist/cli/main.js dev ${clone}/examples/echo --port 0`;
    const { stdout } = await whenReady(paste(line));
    expect(await succeed(lineWith(stdout, "/inputs"))).toContain("runtimeRunId");
    await expect.poll(() => succeed(lineWith(stdout, "/events"))).toContain("You said: Hello");
  });
});

describe("chatting in a terminal", () => {
  const AGENT = `const reply = await ctx.sendMessage("<" + input.text);
    if (input.text === "forever") await sleep(600_000);
    if (input.text === "pay") {
      await new Promise((resolve) => this.on("go", resolve));
      await reply.streamToken(" " + (await ctx.requestPermission({ name: "pay" })).approved);
    }
    await reply.streamToken(">");`;

  async function openChat() {
    const { url } = await serve(agentFolder(onMessage(AGENT)));
    const terminal = openTerminal(scratchFolder());
    terminal.press(`node ${MAIN} chat --url ${url} --session s1; echo "exit $?"`, "Enter");
    await terminal.endsWith("you>");
    return { terminal, elsewhere: chatWith(url) };
  }

  it("stops the turn on Ctrl-C, and exits on the next", async () => {
    const { terminal } = await openChat();
    terminal.press("forever", "Enter");
    await terminal.endsWith("agent> <forever");
    terminal.press("C-c");
    await terminal.endsWith("you> forever\nagent> <forever\nStopped.\nyou>");
    terminal.press("C-c");
    await terminal.shows(/Stopped\.\nTo carry on: [^]*\nexit 0\n/);
  });

  it("sends pasted lines in order", async () => {
    const { terminal } = await openChat();
    terminal.press("one\rtwo\r");
    await terminal.endsWith("you> one\nagent> <one>\nyou> two\nagent> <two>\nyou>");
  });

  it("takes no line for an answer that was typed before the question", async () => {
    const { terminal, elsewhere } = await openChat();
    terminal.press("pay\ry\r");
    await terminal.endsWith("agent> <pay");
    await elsewhere.sendEvent("go");
    await terminal.endsWith("Allow pay()?\ny/N>");
    terminal.press("n", "Enter");
    await terminal.endsWith("y/N> n\nagent>  false>\nyou> y\nagent> <y>\nyou>");
  });

  it("keeps a half-typed line while another client takes a turn", async () => {
    const { terminal, elsewhere } = await openChat();
    const wrapped = `you> ${"x".repeat(95)}\nxxxxx`;
    terminal.press("x".repeat(100));
    await terminal.endsWith(wrapped);
    await elsewhere.submitText("meanwhile");
    await terminal.endsWith(`it exits.\nyou> meanwhile\nagent> <meanwhile>\n${wrapped}`);
  });
});
