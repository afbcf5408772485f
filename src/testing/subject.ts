/** Prepares the agent under test: a class or factory that the test imported, or a folder. */
import { fileURLToPath } from "node:url";
import { toManifest } from "../build/manifest.js";
import { compileBundle } from "../executor/bundle.js";
import { type AgentDefinition, createHandlers } from "../runtime/index.js";
import type { LocalAgent } from "./local-executor.js";
import { declareModels } from "./models/scripted-models.js";
import type { TestAgentOptions } from "./options.js";

export type Subject = AgentDefinition | string | URL;

/** Without a config there is no list to go by, and requests reach only the stand-in anyway. */
const ANY_ORIGIN = ["http://*", "https://*"];

export async function prepareSubject(
  subject: Subject,
  { config, folder = "." }: Pick<TestAgentOptions, "config" | "folder"> = {},
): Promise<LocalAgent> {
  if (typeof subject === "string" || subject instanceof URL) {
    if (config) throw new TypeError("testAgent: a folder has its own config. Leave `config` out.");
    const { buildAgent } = await import("../build/build.js");
    const { bundle } = await buildAgent(pathOf(subject));
    return { bundle, evaluate: compileBundle(bundle.code) };
  }
  const { manifest } = toManifest({ id: "agent", ...config }, "testAgent's config", pathOf(folder));
  if (!config) manifest.fetch.allow = ANY_ORIGIN;
  return {
    bundle: { manifest, code: `// ${manifest.id} is imported by the test.` },
    evaluate: (instance) => createHandlers(subject, instance.context),
  };
}

/** The agent under test, and then the others. */
export async function prepareAgents(
  subject: Subject,
  options: TestAgentOptions,
): Promise<LocalAgent[]> {
  const others = (options.others ?? []).map((other) =>
    typeof other === "string" || other instanceof URL
      ? prepareSubject(other)
      : prepareSubject(other.agent, other),
  );
  const agents = await Promise.all([prepareSubject(subject, options), ...others]);
  declareModels(agents, Object.keys(options.models ?? {}));
  if (new Set(agents.map(({ bundle }) => bundle.manifest.id)).size === agents.length) return agents;
  throw new TypeError("testAgent: two agents have the same id. Give each its own in its config.");
}

function pathOf(location: string | URL): string {
  return location instanceof URL ? fileURLToPath(location) : location;
}
