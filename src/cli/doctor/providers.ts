/** Whether each model that the agents name has what its provider needs. No provider is called. */
import { existsSync } from "node:fs";
import path from "node:path";
import { AGENT_FILES } from "../../build/agent-files.js";
import { readProject } from "../../build/project.js";
import { type Environment, accessTo } from "../../protocol/providers.js";
import type { Finding } from "../../server/findings.js";

export async function checkProviders(given: string[], env: Environment): Promise<Finding[]> {
  const folders = given.length === 0 && AGENT_FILES.some(existsSync) ? ["."] : given;
  const findings = await Promise.all(folders.map((folder) => checkAgent(folder, env)));
  return findings.flat();
}

async function checkAgent(folder: string, env: Environment): Promise<Finding[]> {
  try {
    const { id, models } = (await readProject(path.resolve(folder))).manifest;
    return [...new Set(Object.values(models))].map((model) => checkModel(id, model, env));
  } catch (error) {
    const detail = `The agent in ${folder} cannot be read.`;
    return [{ check: "agent", status: "fault", detail, remedy: (error as Error).message }];
  }
}

function checkModel(agentId: string, model: string, env: Environment): Finding {
  const { missing } = accessTo(model, env);
  const uses = `${agentId} uses ${model}`;
  if (!missing) return { check: "model", status: "ok", detail: `${uses}, which is set up.` };
  return {
    check: "model",
    status: "fault",
    detail: `${uses}, which needs ${missing}.`,
    remedy: "Set it in the server's environment or its .env file.",
  };
}
