import { ModelStreams } from "../models/streams.js";
import type { Services } from "../services.js";
import { Fetches } from "./fetches.js";

/** The responses that a branch's agents have begun to read, and not finished. */
export class OpenResponses {
  readonly fetches: Fetches;
  readonly models = new ModelStreams();

  constructor(services: Services) {
    this.fetches = new Fetches(services);
  }

  /** Whether closing them would lose one for good. */
  get hasOnlyCopy(): boolean {
    return this.fetches.hasOnlyCopy || this.models.isAnyOpen;
  }

  /** Closes one agent's, or everyone's. */
  closeFor(agentId: string | undefined): void {
    this.fetches.closeFor(agentId);
    this.models.closeFor(agentId);
  }
}
