import type { ReactNode } from "react";
import type { UseAgentResult } from "../../react/index.js";
import { hrefWith, useRoute } from "../lib/route.js";
import { useShell } from "../shell/context.js";
import { Icon } from "../ui/icon.js";
import { PageHeader } from "../ui/page.js";

export function ChatHeader({ agent }: { agent: UseAgentResult }): ReactNode {
  const { agents, agentId } = useShell();
  const { panel } = useRoute().params;
  const { name = agentId!, version } = agents.find(({ id }) => id === agentId) ?? {};
  return (
    <PageHeader title={name}>
      <span className="muted wide-only">{version}</span>
      <span role="status">
        <Status agent={agent} />
      </span>
      <div className="page-tools">
        {!panel && (
          <a className="button" href={hrefWith({ panel: "turns" })}>
            <Icon name="panel" /> Inspect
          </a>
        )}
      </div>
    </PageHeader>
  );
}

function Status({ agent }: { agent: UseAgentResult }): ReactNode {
  const { connection, status, sessionId } = agent;
  if (connection === "reconnecting") return <b className="badge warning">Reconnecting</b>;
  if (connection === "disconnected" && sessionId) {
    return <b className="badge failed">Disconnected</b>;
  }
  if (status === "waiting") return <b className="badge warning">Waiting for you</b>;
  return status === "running" && <b className="badge active">Running</b>;
}
