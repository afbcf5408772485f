import type { ReactNode } from "react";
import type { AgentVersion } from "../../client/index.js";
import { NoAgents } from "../chat/chat-page.js";
import { formatBytes, formatDate } from "../lib/format.js";
import { useAction } from "../lib/use-action.js";
import { useLoad } from "../lib/use-load.js";
import { useShell } from "../shell/context.js";
import { Loaded, Problem } from "../ui/feedback.js";
import { Card, Page } from "../ui/page.js";
import { Table } from "../ui/table.js";
import { Config } from "./config.js";

export function AgentPage(): ReactNode {
  const { agents, agentId } = useShell();
  if (!agentId) return <NoAgents />;
  const { name = agentId, version } = agents.find(({ id }) => id === agentId) ?? {};
  return (
    <Page key={agentId} title={name}>
      <Card title="Versions">
        <Versions agentId={agentId} version={version} />
      </Card>
      <Config agentId={agentId} version={version} />
    </Page>
  );
}

function Versions({ agentId, version }: { agentId: string; version?: string }): ReactNode {
  const { client, refresh } = useShell();
  const loading = useLoad(() => client.listVersions(agentId), [version]);
  const { run, isBusy, error } = useAction();

  function action({ version, current }: AgentVersion): ReactNode {
    if (current) return <b className="badge active">current</b>;
    const rollBack = (): void => {
      if (!confirm(`Run new turns of ${agentId} on version ${version}?`)) return;
      run(() => client.rollBack(agentId, version).then(refresh));
    };
    return (
      <button disabled={isBusy} onClick={rollBack}>
        Make current
      </button>
    );
  }

  return (
    <Loaded from={loading}>
      {(versions) =>
        versions.length === 0 ? (
          <p className="muted">
            Version {version} was loaded from a folder. Those that you send with{" "}
            <code>dormer deploy</code> are kept, and you can go back to any of them here.
          </p>
        ) : (
          <>
            <Problem error={error} />
            <Table
              rows={versions.toReversed()}
              columns={[
                ["Version", (row) => <code>{row.version}</code>],
                ["Deployed", (row) => formatDate(row.deployedAt)],
                ["Size", (row) => formatBytes(row.sizeBytes)],
                ["", action],
              ]}
            />
          </>
        )
      }
    </Loaded>
  );
}
