/** Makes an agent with no code into an ordinary bundle: one shared script, and its own manifest. */
import { fileURLToPath } from "node:url";
import type { DefinitionConfig } from "../protocol/definitions.js";
import type { AgentBundle } from "../protocol/manifest.js";
import { BuildError } from "./build-error.js";
import { toManifest } from "./manifest.js";

const FOLDER = fileURLToPath(new URL(".", import.meta.url));

const SOURCE = `
  import { BaseAgent } from "dormer";
  import { registerHandlers } from "dormer/runtime";

  registerHandlers(class extends BaseAgent {
    async onMessage(ctx) {
      const { hasModel, systemInstructions, maxAgenticIterations } = ctx.config;
      if (!hasModel) throw new Error("This agent has no model. Give its config a provider.");
      await ctx.reply({ system: systemInstructions, maxSteps: maxAgenticIterations });
    }
  });`;

let sharedCode: string | undefined;

export async function bundleDefinition(id: string, given: DefinitionConfig): Promise<AgentBundle> {
  const { systemInstructions, maxAgenticIterations, toolkits, mcp, settings, runConfig } = given;
  const provider = given.provider ?? given.clients?.chat;
  const models = provider && { llm: `${provider.providerKey}/${provider.modelName ?? ""}` };
  const { manifest } = toManifest({ id, models, mcp, settings, runConfig }, "config", FOLDER);

  manifest.config.hasModel = provider !== undefined;
  if (systemInstructions) manifest.config.systemInstructions = systemInstructions;
  if (maxAgenticIterations) manifest.config.maxAgenticIterations = maxAgenticIterations;
  if (toolkits) {
    const chosen = toolkits.map(({ name }) => {
      if (Object.hasOwn(manifest.mcp, name)) return [name, manifest.mcp[name]!] as const;
      throw new BuildError(`config: the toolkit "${name}" must be a server declared in "mcp".`);
    });
    manifest.mcp = Object.fromEntries(chosen);
  }
  return { manifest, code: (sharedCode ??= await compileSource()) };
}

/** The bundler is loaded only by a server that needs it. */
async function compileSource(): Promise<string> {
  const { compile } = await import("./compile.js");
  const { preludeOptions } = await import("./prelude.js");
  const options = { stdin: { contents: SOURCE }, ...(await preludeOptions()) };
  const { code } = await compile(FOLDER, options);
  return code;
}
