/** Gets inputs to the server: in order, and again whenever that is safe. */
import { orderedId } from "../../protocol/ids.js";
import type {
  AgentInputEvent,
  InputReceipt,
  InterruptionRequest,
  RequestResponse,
  TurnInput,
} from "../../protocol/inputs.js";
import type { BranchRun } from "../../protocol/resources.js";
import { nullIfNotFound, type AgentError } from "../errors.js";
import { toJson } from "../http/http.js";
import { scopePath, type Scope } from "../http/paths.js";
import { abortable, retrying } from "../retry.js";
import { withHarnesses } from "../tools/registry.js";
import type { Hub } from "./hub.js";

/** Gives the ids of an input's attachments. Later inputs wait for it. */
type Upload = (deadline: number) => Promise<string[]>;

/** @internal Where an input is going, and for how long it is tried. */
interface Trip {
  /** The path of its scope. */
  path: string;
  signal: AbortSignal | undefined;
  deadline: number;
}

export function isResponse(input: AgentInputEvent): input is RequestResponse {
  return /^[A-Z_]+_RESPONSE$/.test(input.type);
}

/** @internal */
export class Outbox {
  /** For each scope with inputs on their way, when the last of them has been dealt with. */
  readonly #tails = new Map<string, Promise<void>>();

  constructor(private readonly hub: Hub) {}

  /** Resolves with what the server answers to this kind of input. */
  async send<Result>(
    scope: Scope,
    input: AgentInputEvent,
    signal?: AbortSignal,
    upload?: Upload,
  ): Promise<Result> {
    const trip: Trip = { path: scopePath(scope), signal, deadline: this.hub.retryDeadline() };
    return (await abortable(this.#route(trip, input, upload), signal)) as Result;
  }

  #route(trip: Trip, input: AgentInputEvent, upload: Upload | undefined): Promise<unknown> {
    if (isResponse(input)) return this.#answer(trip, input);
    switch (input.type) {
      case "INTERRUPTION_REQUEST":
        return this.#stop(trip, input as InterruptionRequest);
      case "CLIENT_TOOLS_DECLARATION":
        return this.#inOrder(trip, this.#sender(trip, "responders", input));
      default:
        return this.#startTurn(trip, input as TurnInput, upload);
    }
  }

  async #startTurn(trip: Trip, input: TurnInput, upload?: Upload): Promise<InputReceipt> {
    const { responderId, tools, streams } = this.hub;
    const complete = {
      ...input,
      inputId: input.inputId ?? orderedId(),
      responderId: input.responderId ?? responderId,
      runConfig: withHarnesses(input.runConfig, tools.clientToolHarnesses),
    };
    const stream = streams.get(trip.path);
    stream?.declareTools();
    // A caller's own id may name a run that ended before the stream opened.
    const isSureToBeSeen = input.inputId === undefined && stream && stream.status !== "connecting";

    const send = upload
      ? () =>
          upload(trip.deadline).then((attachments) =>
            this.#sender(trip, "inputs", { ...complete, attachments })(),
          )
      : this.#sender(trip, "inputs", complete);
    const receipt = (await this.#inOrder(trip, send)) as InputReceipt;
    if (isSureToBeSeen) stream.runs.expect(receipt.runtimeRunId);
    return receipt;
  }

  #answer(trip: Trip, input: RequestResponse): Promise<unknown> {
    const { responderId, capabilities, config } = this.hub;
    const from = { responderId, responderGroup: config.responderGroups?.[0], capabilities };
    const send = this.#sender(trip, "responses", { ...from, ...input });
    // New text cancels an open question, so it must not overtake a person's answer.
    return input.type === "CLIENT_TOOL_INVOKE_RESPONSE" ? send() : this.#inOrder(trip, send);
  }

  /** Only a Stop that names its run is sent again: any other might hit the next run. */
  #stop(trip: Trip, input: InterruptionRequest): Promise<unknown> {
    const { path, signal, deadline } = trip;
    const known = input.runtimeRunId ?? this.hub.streams.get(path)?.runs.activeRunId;
    const findActive = (): Promise<BranchRun | null> =>
      this.hub.http.json<BranchRun | null>(`${path}/runs/active`, { signal }).catch(nullIfNotFound);

    const send = async (): Promise<unknown> => {
      const runtimeRunId = known ?? (await retrying(findActive, deadline, signal))?.runtimeRunId;
      const body = toJson({ ...input, runtimeRunId });
      const attempt = (isRetry: boolean): Promise<unknown> =>
        this.#attempt(trip, "interrupt", body, isRetry).catch((error: AgentError) => {
          // The run is over, perhaps because of the attempt whose answer was lost.
          if (!isRetry || !error.isConflict()) throw error;
        });
      return retrying(attempt, runtimeRunId ? deadline : 0, signal);
    };
    // With no run to name, it is meant for a turn whose input may still be on its way.
    return known ? send() : this.#inOrder(trip, send);
  }

  /** One at a time: were two on their way, the first might need a retry after the second landed. */
  #inOrder({ path }: Trip, send: () => Promise<unknown>): Promise<unknown> {
    const sent = this.#tails.get(path)?.then(send) ?? send();
    const forget = (): void => {
      if (this.#tails.get(path) === tail) this.#tails.delete(path);
    };
    const tail = sent.then(forget, forget);
    this.#tails.set(path, tail);
    return sent;
  }

  /** Writes the input out now, since its owner may change it, and gives the way to deliver it. */
  #sender(trip: Trip, route: string, input: object): () => Promise<unknown> {
    const body = toJson(input);
    const { deadline, signal } = trip;
    return () => retrying((isRetry) => this.#attempt(trip, route, body, isRetry), deadline, signal);
  }

  /** Retries use HTTP, which can say what is wrong with an input that made a socket close. */
  #attempt(
    { path, signal }: Trip,
    route: string,
    body: string,
    isRetry: boolean,
  ): Promise<unknown> {
    const link = isRetry ? undefined : this.hub.streams.get(path)?.link;
    return (
      link?.sendOnSocket(body) ??
      this.hub.http.json(`${path}/${route}`, { method: "POST", body, signal })
    );
  }
}
