import type { ReactNode } from "react";
import type { PatchOperation, StateAt } from "../../client/index.js";
import { preview } from "../lib/format.js";
import { replaceParams, useRoute } from "../lib/route.js";
import { useLoad } from "../lib/use-load.js";
import { useShell } from "../shell/context.js";
import { Empty, Loaded } from "../ui/feedback.js";
import { JsonTree } from "../ui/json-tree.js";
import { Card } from "../ui/page.js";
import { type PanelProps, IN_TURN_REFRESH_MS } from "./panel.js";
import { Scrubber } from "./scrubber.js";

export function StatePanel({ scope, branches, revision, isInTurn }: PanelProps): ReactNode {
  const { client } = useShell();
  const { params } = useRoute();
  const at = /^\d+$/.test(params.at ?? "") ? Number(params.at) : undefined;
  const loading = useLoad(
    () => client.getStateAt(scope, at),
    [scope, at ?? revision],
    isInTurn && at === undefined ? IN_TURN_REFRESH_MS : undefined,
  );
  const known = branches?.find(({ id }) => id === scope.branchId)?.sequenceNumber ?? 0;
  return (
    <Loaded from={loading}>
      {(reading) => (
        <>
          <Scrubber
            at={at}
            last={Math.max(known, reading.sequenceNumber)}
            onChange={(next) => replaceParams({ at: next?.toString() })}
          />
          <Reading {...reading} />
        </>
      )}
    </Loaded>
  );
}

function Reading({ state, shared, patches, hasEarlierPatches }: StateAt): ReactNode {
  if (!state) return <Empty icon="agent" title="The agent had no state at this point" />;
  return (
    <>
      <Card title="State">
        <JsonTree value={state} />
        <p className="muted">Clients see {shared.join(", ") || "none of it"}.</p>
      </Card>
      <Card title="Patches in this turn">
        {hasEarlierPatches && <p className="muted">Only the last {patches.length} are shown.</p>}
        {patches.length === 0 && <p className="muted">None up to this event.</p>}
        {patches.map((patch, index) => (
          <Patch key={index} patch={patch} />
        ))}
      </Card>
    </>
  );
}

function Patch({ patch }: { patch: PatchOperation }): ReactNode {
  return (
    <div className="patch">
      <b className={`badge ${patch.op}`}>{patch.op}</b>
      <code>
        {patch.path} <span className="muted">{"value" in patch && preview(patch.value, 400)}</span>
      </code>
    </div>
  );
}
