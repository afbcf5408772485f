/** The real `Executor`, in this process. Messages still pass as JSON, a pass of the event loop later. */
import { AsyncLocalStorage } from "node:async_hooks";
import { setImmediate } from "node:timers";
import { Executor } from "../executor/executor.js";
import type { Instance } from "../executor/instance.js";
import type { Clock } from "../protocol/clock.js";
import type { HandlerTable } from "../protocol/contract.js";
import type { ErrorInfo } from "../protocol/errors.js";
import type {
  ExecutorLink,
  ExecutorListener,
  FromExecutor,
  ToExecutor,
} from "../protocol/executor-messages.js";
import type { AgentBundle } from "../protocol/manifest.js";
import { runAsAgent, runAsHost } from "./agent-context.js";

export interface LocalAgent {
  bundle: AgentBundle;
  evaluate: (instance: Instance) => HandlerTable;
}

/** Sees every message, in either direction. */
export type Wiretap = (message: ToExecutor | FromExecutor) => void;

/** The key of the call that the engine is performing. It is the same when a crash repeats the call. */
export const callInHand = new AsyncLocalStorage<string>();

export class LocalExecutor implements ExecutorLink {
  isStopped = false;
  readonly #executor: Executor;
  #toExecutor: string[] = [];
  #toServer: string[] = [];

  constructor(
    { bundle, evaluate }: LocalAgent,
    clock: Clock,
    private readonly listener: ExecutorListener,
    private readonly wiretap: Wiretap,
  ) {
    this.#executor = new Executor({
      clock,
      evaluate,
      outputLimitBytes: bundle.manifest.limits.outputBytes,
      enter: runAsAgent,
      write: (message) => this.#toServer.push(message),
      onPause: (idle) => idle && runAsHost(() => this.#deliver()),
    });
  }

  get hasWork(): boolean {
    return !this.isStopped && (this.#toExecutor.length > 0 || this.#executor.hasWork);
  }

  send(message: ToExecutor): void {
    this.wiretap(message);
    if (this.#toExecutor.push(JSON.stringify(message)) === 1) setImmediate(() => this.flush());
  }

  flush(): void {
    const messages = this.#toExecutor.splice(0).map((json) => JSON.parse(json) as ToExecutor);
    if (!this.isStopped && messages.length > 0) this.#executor.receive(messages);
  }

  stop(): void {
    this.isStopped = true;
    this.#executor.dropAll();
  }

  die(cause: ErrorInfo): void {
    if (this.isStopped) return;
    this.stop();
    this.listener.onDeath(cause);
  }

  #deliver(): void {
    for (const json of this.#toServer.splice(0)) {
      if (this.isStopped) return;
      const message = JSON.parse(json) as FromExecutor;
      this.wiretap(message);
      if (message[0] === "call") callInHand.run(message[2], () => this.listener.onMessage(message));
      else this.listener.onMessage(message);
    }
  }
}
