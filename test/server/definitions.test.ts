import { expect, it, onTestFinished } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { modelServer } from "../support/model-server.js";
import { freePort } from "../support/ports.js";
import { agentFolder, onMessage, scratchFolder } from "../support/server.js";
import { startOnStore } from "../support/stores.js";
import { serveWithUsers } from "./with-users.js";

const provider = { providerKey: "openai", modelName: "first" };
const config = { systemInstructions: "Be a pirate.", provider, theme: "dark" };

async function serveWithModel() {
  const model = await modelServer();
  const options = {
    data: scratchFolder(),
    port: await freePort(),
    env: () => model.env,
    onLog() {},
  };
  let server = await startOnStore(options);
  onTestFinished(() => server.close());
  async function restart() {
    await server.close();
    server = await startOnStore(options);
  }
  const client = new AgentClient(server.url);
  async function say(agentId, text) {
    const chat = client.chat.session({ agentId, sessionId: "s" });
    return chat.waitForRun((await chat.submitText(text)).runtimeRunId);
  }
  return { model, client, say, restart };
}

const asked = ({ body }) => [body.model, body.messages[0].content];

it("runs a definition, keeps it through a restart, and deletes it", async () => {
  const { model, client, say, restart } = await serveWithModel();
  const created = await client.createAgent({ name: "Pirate", config, metadata: { team: "a" } });
  expect(created).toMatchObject({ name: "Pirate", config, metadata: { team: "a" } });

  await restart();
  expect(await client.getAgent(created.id)).toEqual(created);
  expect(await client.listAgents()).toEqual([{ ...created, config: undefined }]);
  model.script("Arr.");
  await say(created.id, "Hello");
  expect(asked(model.last)).toEqual(["first", "Be a pirate."]);
  expect((await client.getBranchMessages("s", "main")).at(-1).text).toBe("Arr.");

  await client.deleteAgent(created.id);
  expect(await client.getAgent(created.id)).toBeNull();
  await expect(client.updateAgent(created.id, { config })).rejects.toMatchObject({
    statusCode: 404,
  });
});

it("ends an active run on its old config, even after a restart", async () => {
  const { model, client, say, restart } = await serveWithModel();
  const { id, createdAt } = await client.createAgent({
    name: "Pirate",
    config: { ...config, maxAgenticIterations: 1 },
  });
  model.script({ calls: [{ name: "missing" }] });
  const chat = client.chat.session({ agentId: id, sessionId: "s" });
  const conversation = await chat.watch();
  onTestFinished(() => conversation.close());
  const { runtimeRunId } = await chat.submitText("one");
  await expect.poll(() => conversation.requests[0]?.type).toBe("CONTINUATION_REQUEST");

  const chatModel = { ...provider, modelName: "second" };
  const changed = { name: "Poet", systemInstructions: "Rhyme.", clients: { chat: chatModel } };
  expect(await client.updateAgent(id, { config: changed })).toMatchObject({
    name: "Poet",
    config: changed,
    createdAt,
  });
  await restart();
  await chat.respond(conversation.requests[0], true);
  await chat.waitForRun(runtimeRunId);
  await say(id, "two");
  expect(model.requests.map(asked)).toEqual([
    ["first", "Be a pirate."],
    ["first", "Be a pirate."],
    ["second", "Rhyme."],
  ]);
});

it("refuses a config that could not run, naming the fault, and keeps the earlier one", async () => {
  const { client, say } = await serveWithModel();
  const { id } = await client.createAgent({ name: "Draft", config: {} });
  for (const [bad, message] of [
    [{ provider: { providerKey: "nobody", modelName: "x" } }, /providerKey.*anthropic/],
    [{ provider: { providerKey: "openai" } }, /modelName/],
    [{ provider: { ...provider, apiKey: "k" } }, /apiKey.*environment/],
    [{ maxAgenticIterations: 0 }, /maxAgenticIterations/],
    [{ toolkits: [{ name: "docs" }] }, /"docs" must be a server declared in "mcp"/],
    [{ mcp: { docs: { url: "nowhere" } } }, /mcp\.docs\.url/],
    [{ systemInstructions: "x".repeat(300_000) }, /bytes at most/],
  ]) {
    await expect(client.updateAgent(id, { config: bad })).rejects.toMatchObject({
      statusCode: 400,
      message: expect.stringMatching(message),
    });
  }
  expect((await client.getAgent(id)).config).toEqual({});
  expect((await say(id, "Hello")).errorMessage).toMatch("Give its config a provider");
});

it("keeps definitions from users, and code from being replaced by one", async () => {
  const { operator, user } = await serveWithUsers(agentFolder(onMessage("")));
  const { id } = await operator.createAgent({ name: "Pirate", config });
  await user.createSession({ sessionId: "s" });
  const seen = [await user.getAgent(id), await user.listAgents(), await user.getConfig(id, "s")];
  expect(seen[0].name).toBe("Pirate");
  expect(JSON.stringify(seen)).not.toContain("Be a pirate.");

  const forbidden = { statusCode: 403 };
  await expect(user.createAgent({ name: "Mine", config })).rejects.toMatchObject(forbidden);
  await expect(user.updateAgent(id, { config })).rejects.toMatchObject(forbidden);
  await expect(user.deleteAgent(id)).rejects.toMatchObject(forbidden);
  await expect(operator.updateAgent("agent", { config })).rejects.toMatchObject({
    statusCode: 409,
  });
});
