/** The console labels the sessions that it starts, with `title` and `agentId` in their metadata. */
import type { AgentClient, Session } from "../../client/index.js";
import { href } from "./route.js";

const TITLE_CHARS = 60;

export function titleOf({ id, metadata }: Session): string {
  return typeof metadata.title === "string" && metadata.title ? metadata.title : id;
}

export function sessionHref({ id, metadata: { agentId } }: Session): string {
  return href("chat", { agent: typeof agentId === "string" ? agentId : undefined, session: id });
}

export function labelSession(
  client: AgentClient,
  sessionId: string,
  agentId: string,
  firstText: string,
): Promise<Session> {
  const title = [...firstText].slice(0, TITLE_CHARS).join("");
  return client.updateSession(sessionId, { metadata: { title, agentId } });
}

/** A session does not belong to an agent, so this is the one that took its first turn. */
export async function firstAgentOf(
  client: AgentClient,
  sessionId: string,
): Promise<string | undefined> {
  const events = await client.getBranchEvents(sessionId, "main", { limit: 20 });
  return events.find((event) => event.type === "BRANCH_RUN_STARTED")?.agentId;
}
