/** Prepares the agent under test: a class or factory that the test imported, or a folder. */
import { fileURLToPath } from "node:url";
import { toManifest } from "../build/manifest.js";
import { compileBundle } from "../executor/bundle.js";
import { type AgentDefinition, createHandlers } from "../runtime/index.js";
import type { AgentConfig } from "../sdk/config.js";
import type { LocalAgent } from "./local-executor.js";

export type Subject = AgentDefinition | string | URL;

/** Without a config there is no list to go by, and requests reach only the stand-in anyway. */
const ANY_ORIGIN = ["http://*", "https://*"];

export async function prepareSubject(subject: Subject, config?: AgentConfig): Promise<LocalAgent> {
  if (typeof subject === "string" || subject instanceof URL) {
    if (config) throw new TypeError("testAgent: a folder has its own config. Leave `config` out.");
    const { buildAgent } = await import("../build/build.js");
    const { bundle } = await buildAgent(subject instanceof URL ? fileURLToPath(subject) : subject);
    return { bundle, evaluate: compileBundle(bundle.code) };
  }
  const { manifest } = toManifest({ id: "agent", ...config }, "testAgent's config", process.cwd());
  if (!config) manifest.fetch.allow = ANY_ORIGIN;
  return {
    bundle: { manifest, code: `// ${manifest.id} is imported by the test.` },
    evaluate: (instance) => createHandlers(subject, instance.context),
  };
}
