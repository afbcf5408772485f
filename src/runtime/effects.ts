/** The runtime's one way out. It keeps effects in order while it gathers text and state changes. */
import type { HostContext, Port } from "../protocol/contract.js";
import type { Call, Output } from "../protocol/effects.js";
import type { PatchOperation } from "../protocol/json.js";
import { EndpointPort } from "./endpoint-port.js";

/** Past this, gathered text is sent at once, so that a flood meets the host's limit. */
const MAX_GATHERED_CHARS = 65_536;

export class Effects {
  readonly #port: Port | EndpointPort;
  #messageId = "";
  #text = "";
  #takePatch: (() => PatchOperation[]) | undefined;
  #flushDeferred = false;

  constructor(
    context: HostContext,
    /** Lets changes that the state could not see as they were made count before the next effect. */
    private readonly beforeFlush: () => void,
  ) {
    this.#port = context.port ?? new EndpointPort(context);
  }

  send(effect: Output): void {
    this.#flush();
    this.#port.send(effect);
  }

  async call<Result>(effect: Call): Promise<Result> {
    this.#flush();
    return (await this.#port.call(effect)) as Result;
  }

  addText(messageId: string, text: string): void {
    if (this.#takePatch || messageId !== this.#messageId) this.#flush();
    this.#messageId = messageId;
    this.#text += text;
    if (this.#text.length > MAX_GATHERED_CHARS) this.#flush();
    else this.#deferFlush();
  }

  stateChanged(takePatch: () => PatchOperation[]): void {
    this.#takePatch = takePatch;
    this.#deferFlush();
  }

  /** A handler must not settle before its effects have reached the host. */
  finish(): Promise<void> | undefined {
    this.#flush();
    return "sent" in this.#port ? this.#port.sent() : undefined;
  }

  #deferFlush(): void {
    if (this.#flushDeferred) return;
    this.#flushDeferred = true;
    this.#port.defer(() => {
      this.#flushDeferred = false;
      this.#flush();
    });
  }

  #flush(): void {
    this.beforeFlush();
    const text = this.#text;
    this.#text = "";
    if (text !== "") this.#port.send({ kind: "message.text", messageId: this.#messageId, text });

    const patch = this.#takePatch?.();
    this.#takePatch = undefined;
    if (patch?.length) this.#port.send({ kind: "state.patch", patch });
  }
}
