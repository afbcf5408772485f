/** One folder under `dormer dev`: the code it is serving, and when to build it again. */
import { isDeepStrictEqual } from "node:util";
import { BuildError } from "../../build/build-error.js";
import { buildAgent } from "../../build/build.js";
import { shownPath } from "../../build/shown-path.js";
import { withShownPaths } from "../../build/stack.js";
import type { AgentBundle } from "../../protocol/manifest.js";
import type { DormerServer } from "../../server/index.js";
import { printBroken, printLoaded } from "./report.js";
import { WatchedFiles } from "./watched-files.js";

/** A failed build does not say which files would mend it, so it is simply tried again. */
const RETRY_MS = 1000;

export class DevAgent {
  /** The last code that built and loaded. */
  bundle: AgentBundle | undefined;
  readonly #files = new WatchedFiles();
  #retryAt = Infinity;
  /** The error on show, so that a retry does not repeat it. */
  #problem: string | undefined;

  constructor(readonly folder: string) {}

  get id(): string | undefined {
    return this.bundle?.manifest.id;
  }

  async buildFirst(): Promise<void> {
    try {
      this.bundle = await this.#build();
    } catch (error) {
      this.#report(error as Error);
    }
  }

  /** For first code that built, but that the server could not load. */
  withdraw(error: Error): void {
    this.bundle = undefined;
    this.#report(error);
  }

  requireOwnId(agents: DevAgent[], id = this.id): void {
    const other = id && agents.find((agent) => agent !== this && agent.id === id);
    if (!other) return;
    throw new BuildError(
      `${shownPath(other.folder)} and ${shownPath(this.folder)} are both the agent "${id}". ` +
        'Give one of them another "id" in dormer.config.ts, or "name" in package.json.',
    );
  }

  async reloadIfChanged(server: DormerServer, agents: DevAgent[]): Promise<void> {
    if (performance.now() < this.#retryAt && !this.#files.haveChanged) return;
    const earlierId = this.id;
    try {
      const bundle = await this.#build(agents);
      if (this.#problem === undefined && isDeepStrictEqual(bundle, this.bundle)) return;
      await server.deploy(bundle);
      this.bundle = bundle;
      this.#problem = undefined;
      printLoaded(server.url, bundle.manifest.id, earlierId);
    } catch (error) {
      // An editor was still writing. The next build will tell.
      if (!this.#files.haveChanged) this.#report(error as Error);
    }
  }

  async #build(agents: DevAgent[] = []): Promise<AgentBundle> {
    this.#files.stamp();
    try {
      const { bundle, inputs } = await buildAgent(this.folder);
      this.#files.replace(inputs);
      this.requireOwnId(agents, bundle.manifest.id);
      this.#retryAt = Infinity;
      return withShownPaths(bundle, this.folder);
    } catch (error) {
      this.#retryAt = performance.now() + RETRY_MS;
      throw error;
    }
  }

  #report({ message }: Error): void {
    if (message !== this.#problem) printBroken(shownPath(this.folder), message, this.id);
    this.#problem = message;
  }
}
