import { expect, it } from "vitest";
import { toArchive } from "../../src/build/archives/pack.js";
import { buildAgent } from "../../src/build/build.js";
import { request } from "../../src/cli/remote.js";
import { agentFolder, serve } from "../support/server.js";
import { clarification, conversation } from "../support/wire.js";
import { dormer } from "./processes.js";

/** Says its version and a count. Asked to, it first waits for an answer. */
async function deploy(server, version, stateVersion = 1) {
  const source = `class State extends DeltaState {
      static version = ${stateVersion};
      static migrate(data) { return data; }
      defaults() { return { count: 0 }; }
    }
    export default class extends BaseAgent {
      static State = State;
      async onMessage(ctx, input) {
        if (input.text === "ask") await ctx.ask("Go on?");
        await ctx.sendMessage("${version} " + ++ctx.state.count);
      }
    }`;
  const { bundle } = await buildAgent(agentFolder(source, { version }));
  await request(server, "POST", "/deployments", toArchive(bundle));
}

it("ends a turn on its own version through ten deploys, and drops no connection", async () => {
  const server = await serve();
  await deploy(server, "v0");
  const chat = conversation(server);
  const streams = [await chat.listen("ws"), await chat.listen("sse")];
  const runId = await chat.send("ask");
  const question = await chat.logged("CLARIFICATION_REQUEST");
  for (let count = 1; count <= 10; count++) await deploy(server, `v${count}`);

  await chat.respond(clarification(question, "yes"));
  expect((await chat.completed(runId)).said).toEqual(["v0 1"]);
  expect((await chat.turn()).said).toEqual(["v10 2"]);
  for (const stream of streams) await stream.heard("TEXT_DELTA", ({ text }) => text === "v10 2");
});

it("keeps a conversation with newer state on the newer code after a rollback", async () => {
  const server = await serve();
  const [migrated, untouched] = ["a", "b"].map((sessionId) => conversation(server, { sessionId }));
  await deploy(server, "old");
  await untouched.turn();
  await deploy(server, "new", 2);
  await migrated.turn();

  expect((await dormer(["rollback", "agent", "--url", server.url]).exit).code).toBe(0);
  expect((await migrated.turn()).said).toEqual(["new 2"]);
  expect((await untouched.turn()).said).toEqual(["old 2"]);
  await server.restart();
  expect((await migrated.turn()).said).toEqual(["new 3"]);
});
