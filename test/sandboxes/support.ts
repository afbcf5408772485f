import { readFileSync, readdirSync } from "node:fs";
import { vi } from "vitest";
import { agentFolder, onMessage } from "../support/server.js";
import { replying, start } from "../testing/support.js";

/** A test agent whose `turn(work)` runs `work(box, ctx)` as a turn, and gives what it came to. */
export async function sandboxAgent(sandboxes = {}, options = {}) {
  const works = [];
  const outcomes = [];
  const Agent = replying(async (ctx, { text }) => {
    const box = await ctx.sandboxes.open("work");
    outcomes[text] = await works[text](box, ctx).then(
      (value) => ({ value }),
      (error) => ({ error }),
    );
  });
  const agent = await start(Agent, { config: { sandboxes }, ...options });
  async function turn(work, on = agent) {
    const index = works.push(async (box, ctx) => work(box, ctx)) - 1;
    await on.send(String(index));
    if (outcomes[index].error) throw outcomes[index].error;
    return outcomes[index].value;
  }
  const exec = (command, execOptions) => turn((box) => box.exec(command, execOptions));
  const paths = () => turn(async (box) => pathsOf(await box.list("", { recursive: true })));
  return { agent, turn, exec, paths };
}

export const pathsOf = (entries) => entries.map(({ path }) => path);

/** An agent for a real server. Each text is a call, such as `["exec", "ls"]`. It sends the result. */
export function sandboxFolder(config = {}) {
  const body = `
    const box = await ctx.sandboxes.open("work");
    const [method, ...args] = JSON.parse(input.text);
    await ctx.sendMessage(JSON.stringify((await box[method](...args)) ?? null));`;
  return agentFolder(onMessage(body), config);
}

/** Whether any process has this in its command line. */
export function isRunning(marker) {
  return readdirSync("/proc").some((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(marker);
    } catch {
      return false;
    }
  });
}

/** From now on, gathers the blobs that the test agent's store is given and told to remove. */
export function watchBlobs(agent, onCommit = () => {}) {
  const { store } = agent.harness.world;
  const commit = store.commit.bind(store);
  const blobs = { added: [], removed: [] };
  vi.spyOn(store, "commit").mockImplementation(async (appends) => {
    const refused = await commit(appends);
    for (const { key, blobs: added = [], removedBlobs = [] } of appends) {
      blobs.added.push(...added.map(([id, bytes]) => ({ key, id, size: bytes.length })));
      blobs.removed.push(...removedBlobs);
    }
    onCommit(blobs);
    return refused;
  });
  return blobs;
}
