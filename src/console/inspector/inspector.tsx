/** The panel beside a chat, which shows what its messages do not. */
import type { ReactNode } from "react";
import type { Scope } from "../../client/index.js";
import { hrefWith, replaceParams, useRoute } from "../lib/route.js";
import { Empty } from "../ui/feedback.js";
import { IconButton } from "../ui/icon.js";
import { BranchesPanel } from "./branches.js";
import { FilesPanel } from "./files/files.js";
import type { PanelProps } from "./panel.js";
import { SqlPanel } from "./sql.js";
import { StatePanel } from "./state.js";
import { TurnsPanel } from "./turns.js";

const PANELS = [
  { name: "turns", label: "Turns", Panel: TurnsPanel },
  { name: "state", label: "State", Panel: StatePanel },
  { name: "sql", label: "SQL", Panel: SqlPanel },
  { name: "files", label: "Files", Panel: FilesPanel },
  { name: "branches", label: "Branches", Panel: BranchesPanel },
];

type InspectorProps = Omit<PanelProps, "scope"> & { scope: Scope | undefined };

export function Inspector({ scope, ...rest }: InspectorProps): ReactNode {
  const { panel } = useRoute().params;
  const { Panel } = PANELS.find(({ name }) => name === panel) ?? PANELS[0]!;
  const close = (): void => replaceParams({ panel: undefined, at: undefined });
  return (
    <aside
      className="inspector"
      aria-label="Inspector"
      onKeyDown={({ key }) => key === "Escape" && close()}
    >
      <header className="tabs">
        {PANELS.map((each) => (
          <a
            key={each.name}
            href={hrefWith({ panel: each.name })}
            aria-current={each.Panel === Panel}
          >
            {each.label}
          </a>
        ))}
        <IconButton icon="close" label="Close the inspector" onClick={close} />
      </header>
      <div className="inspector-body">
        {scope ? (
          <Panel key={scope.sessionId} scope={scope} {...rest} />
        ) : (
          <Empty icon="panel" title="Nothing to inspect yet">
            Send a message, and see here what the agent did with it.
          </Empty>
        )}
      </div>
    </aside>
  );
}
