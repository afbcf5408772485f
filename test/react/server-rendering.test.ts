import { createElement } from "react";
import { renderToString } from "react-dom/server";
import { expect, it, vi } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { useAgent } from "../../src/react/index.js";

it.each([
  ["s", "loading"],
  [undefined, "idle"],
])("renders on a server with no request, for the session %s", (sessionId, expected) => {
  const fetch = vi.fn();
  const client = new AgentClient({ baseUrl: "http://localhost:5135", fetch });
  function Chat() {
    const agent = useAgent({ client, agentId: "agent", sessionId });
    return `${agent.status} ${agent.sessionId} ${agent.messages.length}`;
  }
  expect(renderToString(createElement(Chat))).toBe(`${expected} ${sessionId} 0`);
  expect(fetch).not.toHaveBeenCalled();
});
