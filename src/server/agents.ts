/** Builds agents for the engine, and gives a failure to load at the author's own lines. */
import { AgentLoadError, BuildError } from "../build/build-error.js";
import { mapStack } from "../build/stack.js";
import { BundleLoadError } from "../engine/agents/describe.js";
import { errorText } from "../engine/agents/instance.js";
import type { Engine } from "../engine/engine.js";
import { HttpError } from "../http/problem.js";
import type { HttpServices } from "../http/services.js";
import type { AgentBundle } from "../protocol/manifest.js";
import type { AgentSummary } from "../protocol/resources.js";

export async function loadAgent(
  engine: Engine,
  agent: string | AgentBundle,
): Promise<AgentSummary> {
  const bundle = typeof agent === "string" ? await buildFolder(agent) : agent;
  return explained(bundle, engine.releases.load(bundle));
}

export async function deployArchive(
  engine: Engine,
  archive: Uint8Array,
  version: string | undefined,
): ReturnType<HttpServices["deployArchive"]> {
  try {
    const { readAgentArchive } = await import("../build/archive.js");
    const bundle = await readAgentArchive(archive);
    bundle.manifest.version = version ?? bundle.manifest.version;
    return await explained(bundle, engine.releases.deploy(bundle));
  } catch (error) {
    throw error instanceof BuildError ? new HttpError(400, "BuildFailed", error.message) : error;
  }
}

/** The bundler is loaded only by a server that needs it. */
async function buildFolder(folder: string): Promise<AgentBundle> {
  const { buildAgent } = await import("../build/build.js");
  return (await buildAgent(folder)).bundle;
}

async function explained<Result>(bundle: AgentBundle, loading: Promise<Result>): Promise<Result> {
  try {
    return await loading;
  } catch (error) {
    if (!(error instanceof BundleLoadError)) throw error;
    throw new AgentLoadError(bundle.manifest.id, mapStack(errorText(error.detail), bundle));
  }
}
