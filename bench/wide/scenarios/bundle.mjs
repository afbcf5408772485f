import { agentFolder, inParallel, newChat, say, visit } from "../lib/chats.mjs";

export const title = "An agent's bundle";
export const sizes = ["No library", "zod and the AI SDK"];

const INSTANCES = 200;

export async function run({ server, meter, size }) {
  const agentId = size === sizes[0] ? "echo" : "libraries";
  const client = await server.client("user");
  const deployAndVisit = async (version) => {
    await server.cli("deploy", agentFolder(agentId), "--version", version);
    await visit(newChat(client, agentId));
  };
  await meter.median("`dormer deploy`, to the first reply", 3, (index) =>
    deployAndVisit(`1.0.${index}`),
  );
  await meter.heavy("The same, beside a stream", () => deployAndVisit("2.0.0"));

  const chats = Array.from({ length: INSTANCES }, () => newChat(client, agentId));
  await inParallel(INSTANCES, 1, (index) => visit(chats[index]));

  await server.restart();
  const [first, ...others] = chats;
  await meter.once("The first turn after a restart", () => visit(first));
  await meter.memoryEach("Memory for an instance", others.length, () =>
    meter.median("Connect, wake and a turn", others.length, (index) => visit(others[index])),
  );
  await first.subscribeLive();
  await meter.median("A turn", 200, () => say(first));
  await first.disconnectLive();
}
