import type { ExecutorLink, ToExecutor } from "../../protocol/executor-messages.js";

/** A link to an executor that starts later. What is sent meanwhile waits for it. */
export class DeferredLink implements ExecutorLink {
  #link: ExecutorLink | undefined;
  readonly #backlog: ToExecutor[] = [];

  get isConnected(): boolean {
    return this.#link !== undefined;
  }

  connect(link: ExecutorLink): void {
    this.#link = link;
    for (const message of this.#backlog.splice(0)) link.send(message);
  }

  send(message: ToExecutor): void {
    if (this.#link) this.#link.send(message);
    else this.#backlog.push(message);
  }

  flush(): void {
    this.#link?.flush();
  }

  stop(): void {
    this.#link?.stop();
  }
}
