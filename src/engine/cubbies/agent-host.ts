import type { SqlHost, SqlHosts, SqlLimits, SqlReply, SqlRequest } from "../../protocol/sql.js";

/**
 * One agent's SQL host, started at its first request. A host keeps the limits that it was started
 * with, so a deploy with new ones replaces it, between two requests.
 */
export class AgentHost implements SqlHost {
  #host: SqlHost | undefined;
  #retiring: Promise<void> | undefined;
  #isKilled = false;

  constructor(
    private readonly hosts: SqlHosts,
    private limits: SqlLimits,
  ) {}

  adoptLimits(limits: SqlLimits): void {
    const names = ["cubbyBytes", "queryResultBytes", "queryTimeoutMs"] as const;
    if (names.every((name) => limits[name] === this.limits[name])) return;
    this.limits = limits;
    this.#retiring ??= this.#host?.close().then(() => (this.#host = this.#retiring = undefined));
  }

  request(request: SqlRequest): Promise<SqlReply> {
    if (this.#isKilled) return new Promise(() => {});
    if (this.#retiring) return this.#retiring.then(() => this.request(request));
    return (this.#host ??= this.hosts.start(this.limits)).request(request);
  }

  /** It does not wait, as the host may be busy with another conversation's long query. */
  discard(group: string): void {
    if (this.#host) void this.request({ kind: "discard", group });
  }

  flush(): void {
    this.#host?.flush();
  }

  async close(): Promise<void> {
    await this.#retiring;
    await this.#host?.close();
  }

  kill(): void {
    this.#isKilled = true;
    this.#host?.kill();
  }
}
