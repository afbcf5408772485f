import { structuredPatch } from "diff";
import type { ReactNode } from "react";
import type { SandboxDifference } from "../../../client/index.js";
import { useLoad } from "../../lib/use-load.js";
import { Loaded } from "../../ui/feedback.js";
import { Paged } from "../../ui/paged.js";
import { Step } from "../../ui/step.js";
import { type Version, readPath } from "./version.js";

const MAX_DIFF_MS = 500;
const ICONS = { added: "plus", modified: "edit", removed: "close" } as const;

export function Changes({ version }: { version: Version }): ReactNode {
  const { client, sandbox, number } = version;
  const loading = useLoad(
    () => client.getSandboxDiff(...sandbox, { from: number - 1, to: number }),
    [],
  );
  return (
    <Loaded from={loading}>
      {(differences) => (
        <div>
          <Paged items={differences}>
            {(difference) => (
              <Step
                key={difference.path}
                icon={ICONS[difference.change]}
                title={difference.path}
                hint={difference.change}
              >
                <Diff version={version} difference={difference} />
              </Step>
            )}
          </Paged>
        </div>
      )}
    </Loaded>
  );
}

function Diff({
  version,
  difference,
}: {
  version: Version;
  difference: SandboxDifference;
}): ReactNode {
  return (
    <Loaded from={useLoad(() => diffLines(version, difference), [])}>
      {(lines) => (
        <div className="diff">
          <Paged items={lines}>
            {(line, index) => (
              <div key={index} data-sign={line[0]}>
                {line}
              </div>
            )}
          </Paged>
        </div>
      )}
    </Loaded>
  );
}

/** The lines of a unified diff, or one that says why there is none. */
async function diffLines(version: Version, { path, change }: SandboxDifference): Promise<string[]> {
  const [before, after] = await Promise.all([
    change === "added" ? { text: "" } : readPath({ ...version, number: version.number - 1 }, path),
    change === "removed" ? { text: "" } : readPath(version, path),
  ]);
  if ("note" in after) return [after.note];
  if ("note" in before) return [before.note];
  const options = { context: 3, timeout: MAX_DIFF_MS };
  const patch = structuredPatch(path, path, before.text, after.text, "", "", options);
  if (!patch) return ["Too much has changed to show."];
  if (patch.hunks.length === 0) return ["No line has changed."];
  return patch.hunks.flatMap(({ newStart, lines }) => [`@ line ${newStart}`, ...lines]);
}
