import fs from "node:fs";
import path from "node:path";
import { toArchive } from "../../../dist/build/archives/pack.js";
import { loadBundle } from "../../../dist/cli/toolchain/load.js";
import { sum } from "../../lib/processes.mjs";
import { agentFolder, inParallel, newChat, say, visit } from "../lib/chats.mjs";

export const title = "Agents";
export const sizes = [2, 100];

/** Each awake agent has a process, and a sum of RSS would count Node's own code in every one. */
function proportionalMb(pids) {
  const rollups = pids.map((pid) => fs.readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"));
  return (sum(rollups.map((text) => Number(/^Pss:\s+(\d+)/m.exec(text)[1]))) * 1024) / 1e6;
}

export async function run({ server, meter, size }) {
  // As `dormer deploy` does, without starting a process for each.
  await inParallel(size, 2, async (index) => {
    const folder = path.join(server.folder, `agent-${index}`);
    fs.cpSync(path.join(agentFolder("echo"), "src"), path.join(folder, "src"), { recursive: true });
    fs.writeFileSync(path.join(folder, "package.json"), JSON.stringify({ name: `agent-${index}` }));
    await server.post("/deployments", await toArchive(await loadBundle(folder)));
  });
  await meter.startUp();
  meter.record("Memory (PSS) with all asleep", proportionalMb(server.pids), "MB");

  const client = await server.client("user");
  await meter.median("List them", 20, () => client.listAgents());
  const chats = await inParallel(size, 1, async (index) =>
    newChat(await server.client(`user-${index}`), `agent-${index}`),
  );
  await meter.heavy("A first turn of each, 10 at a time", () =>
    inParallel(size, 10, (index) => visit(chats[index])),
  );
  meter.record("Memory (PSS) with all awake", proportionalMb(server.pids), "MB");
  await chats[0].subscribeLive();
  await meter.median("A turn", 200, () => say(chats[0]));
  await chats[0].disconnectLive();
}
