import assert from "node:assert/strict";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { testAgent } from "../../../dist/testing/index.js";
import { agentFolder, newChat, say } from "../lib/chats.mjs";

export const title = "Characters in and out of a turn";
export const sizes = [10, 100_000];

const TRIES = 100;

export async function run({ server, meter, size }) {
  await server.cli("deploy", agentFolder("echo"));
  const text = "0123456789".repeat(size / 10);

  for (const [name, transport] of Object.entries({ WebSocket: "websocket", SSE: "sse" })) {
    const chat = newChat(await server.client("user", transport), "echo");
    await chat.subscribeLive();
    await meter.median(name, TRIES, () => say(chat, text));
    await chat.disconnectLive();
  }

  const chat = newChat(await server.client("user", "sse"), "echo");
  let after = 0;
  await meter.median("Plain HTTP: send, then poll the events", TRIES, async () => {
    await chat.submitText(text);
    for (let last; last?.type !== "BRANCH_RUN_COMPLETED"; after = last?.sequenceNumber ?? after) {
      last = (await chat.getBranchEvents({ after })).at(-1);
    }
  });

  await meter.median("`dormer chat`, started for one message", 5, async () => {
    assert.equal((await server.cli("chat", "echo", text)).stdout.trim(), text);
  });
  const running = server.cli("chat", "echo");
  const { stdin, stdout } = running.child;
  const lines = createInterface(stdout);
  await meter.median("`dormer chat`, already running", TRIES, async () => {
    stdin.write(`${text}\n`);
    assert.deepEqual(await once(lines, "line"), [text]);
  });
  stdin.end();
  await running;

  await meter.median("`testAgent`: build, start and close", 5, async () => {
    await (await testAgent(agentFolder("echo"))).close();
  });
  const agent = await testAgent(agentFolder("echo"));
  await meter.median("`testAgent`: a turn", TRIES, async () => {
    assert.equal((await agent.send(text)).text, text);
  });
  await agent.close();
}
