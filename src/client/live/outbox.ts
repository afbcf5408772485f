/** Gets inputs to the server: in order, and again whenever that is safe. */
import { orderedId } from "../../protocol/ids.js";
import type {
  ClientToolsDeclaration,
  InputReceipt,
  InterruptionRequest,
  RequestResponse,
  RespondResult,
  TurnInput,
} from "../../protocol/inputs.js";
import type { AgentError } from "../errors.js";
import { toJson } from "../http/http.js";
import { scopePath, type Scope } from "../http/paths.js";
import { abortable, retrying, throwIfAborted } from "../retry.js";
import { withHarnesses } from "../tools/registry.js";
import type { Hub } from "./hub.js";

const DEFAULT_RETRY_FOR_MS = 60_000;

/** One input, ready to be sent any number of times. */
interface Parcel {
  /** The path of its scope. */
  path: string;
  route: "inputs" | "interrupt" | "responses" | "responders";
  body: string;
  signal: AbortSignal | undefined;
  deadline: number;
}

export class Outbox {
  /** For each scope with inputs on their way, when the last of them has been dealt with. */
  readonly #tails = new Map<string, Promise<void>>();

  constructor(private readonly hub: Hub) {}

  /** `upload` gives the ids of the input's attachments. Later inputs wait for it. */
  async startTurn(
    scope: Scope,
    input: TurnInput,
    signal?: AbortSignal,
    upload?: () => Promise<string[]>,
  ): Promise<InputReceipt> {
    const { responderId, tools } = this.hub;
    const complete = {
      ...input,
      inputId: input.inputId ?? orderedId(),
      responderId: input.responderId ?? responderId,
      runConfig: withHarnesses(input.runConfig, tools.clientToolHarnesses),
    };
    const parcel = this.#pack(scope, "inputs", complete, signal);
    const stream = this.hub.streams.get(parcel.path);
    if (stream) this.hub.declareTools(stream);
    // A caller's own id may name a run that ended before the stream opened.
    const isSureToBeSeen = input.inputId === undefined && stream && stream.status !== "connecting";

    const receipt = await this.#inOrder<InputReceipt>(parcel, async () => {
      if (!upload) return this.#deliver(parcel);
      const attachments = await upload();
      return this.#deliver(this.#pack(scope, "inputs", { ...complete, attachments }, signal));
    });
    if (isSureToBeSeen) stream.runs.expect(receipt.runtimeRunId);
    return receipt;
  }

  /** Only a Stop that names its run is sent again: any other might hit the next run. */
  async stop(scope: Scope, input: InterruptionRequest, signal?: AbortSignal): Promise<void> {
    const parcel = this.#pack(scope, "interrupt", input, signal);
    const runToStop = (): string | undefined =>
      input.runtimeRunId ?? this.hub.streams.get(parcel.path)?.runs.activeRunId;

    const send = async (): Promise<void> => {
      throwIfAborted(signal);
      const runtimeRunId = runToStop();
      if (runtimeRunId === undefined) return this.#attempt(parcel, false);
      const named = { ...parcel, body: toJson({ ...input, runtimeRunId }) };
      const attempt = (isRetry: boolean): Promise<void> =>
        this.#attempt<void>(named, isRetry).catch((error: AgentError) => {
          // The run is over, perhaps because of the attempt whose answer was lost.
          if (!isRetry || !error.isConflict()) throw error;
        });
      return retrying(attempt, parcel.deadline, signal);
    };
    // With no run to name, it is meant for a turn whose input may still be on its way.
    await (runToStop() === undefined ? this.#inOrder(parcel, send) : abortable(send(), signal));
  }

  async answer(scope: Scope, input: RequestResponse, signal?: AbortSignal): Promise<RespondResult> {
    const { responderId, capabilities, config } = this.hub;
    const sender = { responderId, responderGroup: config.responderGroups?.[0], capabilities };
    const parcel = this.#pack(scope, "responses", { ...sender, ...input }, signal);
    const send = (): Promise<RespondResult> => this.#deliver(parcel);
    // New text cancels an open question, so it must not overtake a person's answer.
    return input.type === "CLIENT_TOOL_INVOKE_RESPONSE"
      ? abortable(send(), signal)
      : this.#inOrder(parcel, send);
  }

  async declare(scope: Scope, input: ClientToolsDeclaration, signal?: AbortSignal): Promise<void> {
    const parcel = this.#pack(scope, "responders", input, signal);
    await this.#inOrder(parcel, () => this.#deliver(parcel));
  }

  #pack(scope: Scope, route: Parcel["route"], input: object, signal?: AbortSignal): Parcel {
    const deadline = Date.now() + (this.hub.config.retryForMs ?? DEFAULT_RETRY_FOR_MS);
    return { path: scopePath(scope), route, body: toJson(input), signal, deadline };
  }

  /** One at a time: were two on their way, the first might need a retry after the second landed. */
  #inOrder<T>({ path, signal }: Parcel, send: () => Promise<T>): Promise<T> {
    const sent = this.#tails.get(path)?.then(send) ?? send();
    const forget = (): void => {
      if (this.#tails.get(path) === tail) this.#tails.delete(path);
    };
    const tail = sent.then(forget, forget);
    this.#tails.set(path, tail);
    return abortable(sent, signal);
  }

  #deliver<T>(parcel: Parcel): Promise<T> {
    return retrying((isRetry) => this.#attempt(parcel, isRetry), parcel.deadline, parcel.signal);
  }

  /** Retries use HTTP, which can say what is wrong with an input that made a socket close. */
  #attempt<T>({ path, route, body, signal }: Parcel, isRetry: boolean): Promise<T> {
    const socket = this.hub.streams.get(path)?.link.socket;
    if (socket?.isOpen && !isRetry) return socket.send(body) as Promise<T>;
    return this.hub.http.json(`${path}/${route}`, { method: "POST", body, signal });
  }
}
