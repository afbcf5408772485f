/** Agents with no code. Each is deployed as a bundle, with its definition kept beside it. */
import type {
  CreateAgentRequest,
  DefinitionConfig,
  StoredAgent,
} from "../../protocol/definitions.js";
import { describeError } from "../../protocol/errors.js";
import type { AgentBundle } from "../../protocol/manifest.js";
import type { AgentSummary } from "../../protocol/resources.js";
import type { Engine } from "../engine.js";
import type { Principal } from "../principal.js";
import { Refusal } from "../refusal.js";

export type BundleDefinition = (agentId: string, config: DefinitionConfig) => Promise<AgentBundle>;

export class Definitions {
  constructor(
    private readonly engine: Engine,
    private readonly bundleDefinition: BundleDefinition,
  ) {}

  async create(definition: CreateAgentRequest): Promise<StoredAgent> {
    return this.#deploy(await this.#bundle(crypto.randomUUID(), definition.config), definition);
  }

  async update(agentId: string, config: DefinitionConfig): Promise<StoredAgent> {
    this.#require(agentId);
    const bundle = await this.#bundle(agentId, config);
    // Read again, as the agent may have been deleted or given code meanwhile.
    const earlier = this.#require(agentId);
    return this.#deploy(bundle, { ...earlier, name: config.name ?? earlier.name, config });
  }

  read({ isOperator }: Principal, agentId: string): StoredAgent {
    const summary = this.engine.agent(agentId);
    return isOperator ? { ...summary, config: this.#find(agentId)?.config ?? {} } : summary;
  }

  /** Gives a summary the name and metadata of its definition, if it has one. */
  label(summary: AgentSummary): AgentSummary {
    const { name = summary.name, metadata } = this.#find(summary.id) ?? {};
    return { ...summary, name, metadata };
  }

  #find(agentId: string): CreateAgentRequest | undefined {
    return this.engine.definitionOf(agentId) as CreateAgentRequest | undefined;
  }

  #require(agentId: string): CreateAgentRequest {
    const definition = this.#find(agentId);
    if (definition) return definition;
    const advice = `Deploy a new version, or change its config at /agents/${agentId}/config.`;
    throw new Refusal("AgentHasCode", `The agent "${agentId}" has code of its own. ${advice}`);
  }

  #bundle(agentId: string, config: DefinitionConfig): Promise<AgentBundle> {
    return this.bundleDefinition(agentId, config).catch((error: unknown) => {
      const { name, message } = describeError(error);
      throw name === "BuildError" ? new Refusal("InvalidInput", message) : error;
    });
  }

  async #deploy(bundle: AgentBundle, definition: CreateAgentRequest): Promise<StoredAgent> {
    const { name, metadata, config } = definition;
    return { ...(await this.engine.deploy(bundle, { definition })), name, metadata, config };
  }
}
