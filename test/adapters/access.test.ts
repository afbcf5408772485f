import { expect, it } from "vitest";
import { refusalOf, serveSecured } from "../access/support.js";
import { agentFolder, onMessage } from "../support/server.js";
import { itOnSqlite } from "../support/stores.js";
import { ofType } from "../support/wire.js";

const AGENT = "/agents/agent";
const BODIES = {
  "ai-sdk": {
    id: "s",
    messages: [{ id: "1", role: "user", parts: [{ type: "text", text: "a" }] }],
  },
  "ag-ui": { threadId: "s", runId: "r", messages: [{ id: "2", role: "user", content: "a" }] },
};

it("keeps another user out of a chat", async () => {
  const server = await serveSecured({ agents: [agentFolder(onMessage(""))] });
  const [owner, other] = [await server.user("a"), await server.user("b")];
  const before = await owner.turn("Private");
  for (const [adapter, body] of Object.entries(BODIES)) {
    const answer = await other.call("POST", `${AGENT}/${adapter}`, body);
    expect(refusalOf(answer)).toBe("404 SessionNotFound");
  }
  expect((await other.call("GET", `${AGENT}/ai-sdk/s/stream?ended=true`)).status).toBe(204);
  expect(await owner.events()).toEqual(before);
});

itOnSqlite(
  "counts as a live stream, and starts no turn when there is no room for one",
  async () => {
    const agents = [agentFolder(onMessage(""))];
    const server = await serveSecured({ agents, limits: { streamsPerUser: 1 } });
    const user = await server.user("a");
    await user.listen("sse");
    for (const [adapter, body] of Object.entries(BODIES)) {
      const answer = await user.call("POST", `${AGENT}/${adapter}`, body);
      expect(refusalOf(answer)).toBe("429 TooManyStreams");
    }
    expect(ofType(await user.events(), "BRANCH_RUN_STARTED")).toEqual([]);
  },
);
