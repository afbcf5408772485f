import { AgentClient } from "dormer/client";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./app.js";

// This is `dormer dev`. For `dormer serve`, give its address and your user's `token`.
const client = new AgentClient({ baseUrl: "http://localhost:5135" });

// Kept for the tab, so that a reload comes back to the same conversation.
const sessionId: string = (sessionStorage.sessionId ??= crypto.randomUUID());

createRoot(document.getElementById("root")!).render(
  <StrictMode>
    <App client={client} agentId="my-agent" sessionId={sessionId} />
  </StrictMode>,
);
