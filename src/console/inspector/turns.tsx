import { type ReactNode, useState } from "react";
import type { EffectTiming, TurnTiming } from "../../client/index.js";
import { formatDuration, formatTime, plural } from "../lib/format.js";
import { hrefWith } from "../lib/route.js";
import { useLoad } from "../lib/use-load.js";
import { useShell } from "../shell/context.js";
import { Empty, Loaded, Problem } from "../ui/feedback.js";
import { IN_TURN_REFRESH_MS, type PanelProps } from "./panel.js";

const PAGE = 20;

const KIND_NAMES: Partial<Record<string, string>> = {
  "reply.step": "model",
  clientTool: "client tool",
};

export function TurnsPanel({ scope, revision, isInTurn }: PanelProps): ReactNode {
  const { client } = useShell();
  const [before, setBefore] = useState<number>();
  const loading = useLoad(
    () => client.getTurns(scope, { before, limit: PAGE }),
    [scope, revision, before],
    isInTurn ? IN_TURN_REFRESH_MS : undefined,
  );
  return (
    <Loaded from={loading}>
      {(turns) => (
        <>
          {turns.length === 0 && <Empty icon="list" title="No turns here" />}
          {turns.map((turn) => (
            <Turn key={turn.runtimeRunId} turn={turn} />
          ))}
          <div className="row">
            {before && <button onClick={() => setBefore(undefined)}>Latest turns</button>}
            {turns.length === PAGE && (
              <button onClick={() => setBefore(turns.at(-1)!.firstSequenceNumber)}>
                Earlier turns
              </button>
            )}
          </div>
        </>
      )}
    </Loaded>
  );
}

function Turn({ turn }: { turn: TurnTiming }): ReactNode {
  const { status, startedAt, completedAt, effects, omittedEffects } = turn;
  const totalMs = (completedAt ? Date.parse(completedAt) : Date.now()) - Date.parse(startedAt);
  return (
    <section className="card turn">
      <div className="row">
        <h2 className="grow clip">{turn.text ?? `An event for ${turn.agentId}`}</h2>
        {status !== "completed" && <b className={`badge ${status}`}>{status}</b>}
        {completedAt && <span className="figure">{formatDuration(totalMs)}</span>}
      </div>
      {effects.map((effect, index) => (
        <Effect key={index} effect={effect} totalMs={Math.max(1, totalMs)} />
      ))}
      <Problem error={turn.error} />
      <div className="row muted">
        <span className="grow">
          {formatTime(startedAt)} · {plural(effects.length + omittedEffects, "effect")}
          {omittedEffects > 0 && `, the first ${effects.length} shown`}
        </span>
        <a href={hrefWith({ panel: "state", at: String(turn.lastSequenceNumber) })}>State after</a>
      </div>
    </section>
  );
}

function Effect({ effect, totalMs }: { effect: EffectTiming; totalMs: number }): ReactNode {
  const { kind, target, startMs, durationMs, error } = effect;
  const name = KIND_NAMES[kind] ?? kind;
  const share = (ms: number): string => `${(100 * ms) / totalMs}%`;
  const style = { left: share(startMs), width: share(durationMs ?? totalMs - startMs) };
  return (
    <div className="effect" data-kind={error ? "error" : name}>
      <span className="clip" title={[name, target, error].filter(Boolean).join(" ")}>
        {name} <span className="muted">{error ?? target}</span>
      </span>
      <div className="effect-track">
        <div style={style} />
      </div>
      <span className="figure">
        {durationMs === undefined ? "open" : formatDuration(durationMs)}
      </span>
    </div>
  );
}
