import { existsSync, readFileSync, readdirSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { agentFolder, onMessage, scratchFolder, writeFiles } from "../support/server.js";
import { chatWith, counter, say, transcript } from "./agents.js";
import { dormer, lineWith, paste, startDev, whenReady } from "./processes.js";

describe("starting", () => {
  it("serves the current folder, and keeps its data out of Git", async () => {
    const cwd = counter("one");
    const { url } = await startDev([], { cwd });
    expect(await say(url)).toBe("one 1");
    expect(readFileSync(path.join(cwd, ".dormer/.gitignore"), "utf8")).toBe("*\n");
  });

  it("does not tell Git to ignore a folder that was already there", async () => {
    const cwd = counter("one");
    await startDev(["--data", "."], { cwd });
    expect(readdirSync(cwd)).toContain("dormer.db");
    expect(readdirSync(cwd)).not.toContain(".gitignore");
  });

  it("prints a chat line that works from there", async () => {
    const { stdout, cwd } = await startDev([
      counter("one"),
      counter("two", undefined, { id: "b" }),
    ]);
    expect(stdout).toContain("Agents: agent, b");
    const chat = await paste(lineWith(stdout, " chat b "), { cwd, input: "hi\n" }).exit;
    expect(chat).toMatchObject({ code: 0, stdout: "two 1\n" });
  });

  it("serves the other agents while one is broken, and starts it once it is fixed", async () => {
    const unbuilt = agentFolder("export default class {", { id: "unbuilt" });
    const unloaded = agentFolder(`export default 1;\nthrow new Error("at load");`, { id: "b" });
    const dev = await startDev([unbuilt, unloaded, counter("fine")]);
    expect(dev.stdout).toContain("Agents: agent\n");
    expect(dev.stderr).toContain(`${unbuilt}/src/index.ts:1:`);
    expect(dev.stderr).toMatch(/at load\n.*src\/index\.ts:2:/);
    expect(await say(dev.url)).toBe("fine 1");

    await dev.after(() => counter("built", unbuilt, { id: "unbuilt" }), "Loaded unbuilt.");
    await dev.after(() => counter("loaded", unloaded, { id: "b" }), "Loaded b.");
    expect(await say(dev.url, "hi", "unbuilt")).toBe("built 1");
    expect(await say(dev.url, "hi", "b")).toBe("loaded 1");
  });

  it("finishes the running and the queued turns of a server that was killed", async () => {
    const cwd = agentFolder(
      onMessage(`await sleep(500); await ctx.sendMessage(input.text + "!");`),
    );
    const first = await startDev([], { cwd });
    for (const text of ["a", "b", "c"]) await chatWith(first.url).submitText(text);
    first.child.kill("SIGKILL");
    await first.exit;

    const { url } = await startDev([], { cwd });
    await expect.poll(() => transcript(url)).toEqual(["a", "a!", "b", "b!", "c", "c!"]);
  });
});

describe("refusing to start", () => {
  async function refusal(args, cwd = scratchFolder()) {
    const { code, stderr } = await dormer(["dev", "--port", "0", ...args], { cwd }).exit;
    expect(code).toBe(1);
    expect(stderr).not.toContain("    at ");
    return stderr;
  }

  it("names both folders that share an id", async () => {
    const [a, b] = [counter("a"), counter("b")];
    expect(await refusal([a, b])).toContain(`${a} and ${b} are both the agent "agent"`);
  });

  it("leaves nothing behind in a folder that holds no agent", async () => {
    const cwd = scratchFolder();
    expect(await refusal([], cwd)).toMatch(/has no dormer\.config\.ts.*dormer init/);
    expect(await refusal(["typo"], cwd)).toContain("typo is not a folder");
    expect(existsSync(path.join(cwd, ".dormer"))).toBe(false);
  });

  it("offers a command that works when the port is in use", async () => {
    const folder = counter("one", path.join(scratchFolder(), "it's my agent"));
    const { port } = new URL((await startDev([folder])).url);
    const stderr = await refusal([folder, "--port", port]);
    expect(stderr).toContain(`Port ${port} is in use`);
    const { url } = await whenReady(paste(lineWith(stderr, "--port 0")));
    expect(await say(url)).toBe("one 1");
  });

  it("leaves a server that has the data folder undisturbed", async () => {
    const { url, cwd } = await startDev([], { cwd: counter("one") });
    expect(await refusal([], cwd)).toMatch(/Another Dormer server is using .*\.dormer.*--data/);
    expect(await say(url)).toBe("one 1");
  });

  it("says so when the data folder is a file", async () => {
    const cwd = writeFiles(counter("one"), { data: "" });
    expect(await refusal(["--data", "data"], cwd)).toContain("The data folder data cannot be used");
  });
});

describe("output", () => {
  it("labels each line with its agent and session, and gives a failure's own line", async () => {
    const source = onMessage(`console.log("two\\nlines");\nthrow new Error("no luck");`);
    const cwd = scratchFolder();
    agentFolder(source, {}, path.join(cwd, "bot"));
    const dev = await startDev(["bot"], { cwd });
    await dev.after(() => say(dev.url), /no luck\n\[agent s1\] +at .*\(bot\/src\/index\.ts:2:7\)/);
    await dev.waitFor("[agent s1] two\n[agent s1] lines\n");
  });

  it("lets no control character through", async () => {
    const folder = agentFolder(onMessage(`console.log(input.text); throw new Error(input.text);`));
    const dev = await startDev([folder]);
    await dev.after(() => say(dev.url, "a\x1b[2J\x07\r\x9b\u202eb"), "The turn failed");
    await dev.waitFor("[agent s1] a\\u001b[2J\\u0007\\u009b\\u202eb\n");
    expect(dev.output.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
  });
});

describe("stopping", () => {
  const slow = (ms) =>
    agentFolder(`export default class extends BaseAgent {
      async onMessage(ctx) { console.log("working"); await sleep(${ms}); console.log("finished"); }
      onShutdown() { console.log("goodbye"); }
    }`);

  async function busyDev(ms) {
    const dev = await startDev([slow(ms)]);
    await dev.after(() => chatWith(dev.url).submitText("go"), "working");
    return dev;
  }

  it.each(["SIGINT", "SIGTERM"])("lets the turn and the hooks finish on %s", async (signal) => {
    const dev = await busyDev(1000);
    dev.signalGroup(signal);
    expect(await dev.exit).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/finished\n.*goodbye\n/),
    });
  });

  it("takes a signal that npm passes on for the same one", async () => {
    const dev = await busyDev(1000);
    dev.child.kill("SIGINT");
    dev.child.kill("SIGTERM");
    expect((await dev.exit).code).toBe(0);
  });

  it("does not open the data folder if it is stopped while it builds", async () => {
    const config = `console.log("Building."); while (true); export default {};`;
    const cwd = writeFiles(counter("one"), { "dormer.config.ts": config });
    const dev = dormer(["dev", "--port", "0"], { cwd });
    await dev.waitFor("Building.");
    dev.signalGroup("SIGINT");
    await dev.exit;
    expect(existsSync(path.join(cwd, ".dormer"))).toBe(false);
  });

  it("exits at once on a second signal", async () => {
    const dev = await busyDev(30_000);
    await dev.after(() => dev.child.kill("SIGINT"), "Stopping");
    await sleep(400);
    dev.child.kill("SIGINT");
    expect((await dev.exit).code).toBe(130);
  });
});
