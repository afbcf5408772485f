/** OpenTelemetry spans: one for a turn, with one inside it for each effect. They hold no content. */
import { ROOT_CONTEXT, type Span, SpanStatusCode, trace } from "@opentelemetry/api";
import type { Flight } from "../../engine/door/flight.js";
import type { TurnOutcome } from "../../engine/observer.js";
import type { Turn } from "../../engine/turns/turn.js";
import type { ErrorInfo } from "../../protocol/errors.js";

export class Spans {
  readonly #tracer = trace.getTracer("dormer");
  /** Only those that are recorded, so it stays empty until a provider is registered. */
  readonly #open = new WeakMap<Turn | Flight, Span>();

  startTurn(turn: Turn): void {
    // The active context is that of whatever happened to wake the branch.
    const span = this.#tracer.startSpan("dormer.turn", undefined, ROOT_CONTEXT);
    if (!span.isRecording()) return;
    const { input, branch } = turn;
    span.setAttributes({
      "dormer.agent.id": input.agentId,
      "dormer.session.id": branch.session.id,
      "dormer.branch.id": branch.id,
      "dormer.run.id": input.runId,
      "dormer.input.type": input.type,
    });
    this.#open.set(turn, span);
  }

  endTurn(turn: Turn, outcome: TurnOutcome): void {
    const span = this.#open.get(turn)?.setAttribute("dormer.outcome", outcome);
    if (outcome === "failed") span?.setStatus({ code: SpanStatusCode.ERROR });
    span?.end();
  }

  startEffect(flight: Flight): void {
    const parent = flight.turn && this.#open.get(flight.turn);
    if (!parent) return;
    const context = trace.setSpan(ROOT_CONTEXT, parent);
    this.#open.set(flight, this.#tracer.startSpan(`dormer.${flight.call.kind}`, {}, context));
  }

  endEffect(flight: Flight, error: ErrorInfo | undefined): void {
    const span = this.#open.get(flight);
    if (error)
      span?.setAttribute("error.type", error.name).setStatus({ code: SpanStatusCode.ERROR });
    span?.end();
  }
}
