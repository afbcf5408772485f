import type { ReactNode } from "react";
import type { Branch } from "../../client/index.js";
import { formatDate, plural } from "../lib/format.js";
import { hrefWith } from "../lib/route.js";
import { Icon } from "../ui/icon.js";
import type { PanelProps } from "./panel.js";

export function BranchesPanel({ scope, branches = [] }: PanelProps): ReactNode {
  return (
    <>
      <Tree branches={branches} parentId={undefined} shownId={scope.branchId} />
      <p className="muted">
        Editing a message or regenerating a reply starts a branch, with the state and SQL as they
        were at that point.
      </p>
    </>
  );
}

interface TreeProps {
  branches: Branch[];
  parentId: string | undefined;
  shownId: string;
}

function Tree({ branches, parentId, shownId }: TreeProps): ReactNode {
  const children = branches.filter(({ forkedFrom }) => forkedFrom === parentId);
  if (children.length === 0) return null;
  return (
    <ul className="tree">
      {children.map((branch) => (
        <li key={branch.id}>
          <a
            href={hrefWith({ branch: branch.id, at: undefined })}
            aria-current={branch.id === shownId}
          >
            <Icon name="branch" />
            <strong className="clip">{nameOf(branch)}</strong>
            <span className="muted">
              {plural(branch.messageCount, "message")} · {formatDate(branch.createdAt)}
            </span>
          </a>
          <Tree branches={branches} parentId={branch.id} shownId={shownId} />
        </li>
      ))}
    </ul>
  );
}

function nameOf({ id, name = id, forkedAtMessageIndex }: Branch): string {
  if (name !== id || forkedAtMessageIndex === undefined) return name;
  return `Fork at message ${forkedAtMessageIndex + 2}`;
}
