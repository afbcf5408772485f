import { type ReactNode, useState } from "react";
import type { Scope, SandboxSummary } from "../../../client/index.js";
import { useLoad } from "../../lib/use-load.js";
import { useShell } from "../../shell/context.js";
import { Empty, Loaded } from "../../ui/feedback.js";
import { Card } from "../../ui/page.js";
import { IN_TURN_REFRESH_MS, type PanelProps } from "../panel.js";
import { Changes } from "./changes.js";
import { Folder } from "./folder.js";
import type { Version } from "./version.js";

export function FilesPanel(props: PanelProps): ReactNode {
  return <Sandboxes key={props.scope.branchId} {...props} />;
}

function Sandboxes({ scope, revision, isInTurn }: PanelProps): ReactNode {
  const { client } = useShell();
  const [name, setName] = useState<string>();
  const loading = useLoad(
    () => client.listSandboxes(scope.sessionId, scope.branchId),
    [revision],
    isInTurn ? IN_TURN_REFRESH_MS : undefined,
  );
  return (
    <Loaded from={loading}>
      {(sandboxes) => {
        const shown = sandboxes.find((sandbox) => sandbox.name === name) ?? sandboxes[0];
        if (!shown) {
          return (
            <Empty icon="file" title="This branch has no sandbox files">
              What an agent writes with <code>ctx.sandboxes</code> appears here, in every version.
            </Empty>
          );
        }
        return (
          <>
            <select
              aria-label="Sandbox"
              value={shown.name}
              onChange={({ target }) => setName(target.value)}
            >
              {sandboxes.map((sandbox) => (
                <option key={sandbox.name}>{sandbox.name}</option>
              ))}
            </select>
            <Sandbox key={shown.name} scope={scope} summary={shown} />
          </>
        );
      }}
    </Loaded>
  );
}

function Sandbox({ scope, summary }: { scope: Scope; summary: SandboxSummary }): ReactNode {
  const { client } = useShell();
  const [number = summary.version, setNumber] = useState<number>();
  const sandbox: Version["sandbox"] = [scope.sessionId, scope.branchId, summary.name];
  const version = { client, sandbox, number };
  const history = useLoad(() => client.getSandboxHistory(...sandbox), [summary.version]);
  return (
    <Loaded from={history}>
      {(versions) => (
        <>
          <select
            aria-label="Version"
            value={number}
            onChange={({ target }) => setNumber(Number(target.value))}
          >
            {versions.map(({ version, cause }) => (
              <option key={version} value={version}>
                Version {version}: {cause.slice(0, 60)}
              </option>
            ))}
          </select>
          <Card title="Changes in this version">
            <Changes key={number} version={version} />
          </Card>
          <Card title="Files">
            <Folder key={number} version={version} path="" />
          </Card>
        </>
      )}
    </Loaded>
  );
}
