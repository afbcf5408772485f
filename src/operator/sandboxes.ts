/** The methods of `OperatorClient` that look into a branch's sandboxes. */
import type {
  SandboxDifference,
  SandboxEntry,
  SandboxHistoryOptions,
  SandboxListOptions,
  SandboxSummary,
  SandboxVersion,
} from "../protocol/sandbox.js";
import { branchPath, segment, withQuery } from "../client/http/paths.js";
import { UsageApi } from "./usage.js";

export abstract class SandboxesApi extends UsageApi {
  async listSandboxes(sessionId: string, branchId: string): Promise<SandboxSummary[]> {
    return this.http.get(`${branchPath(sessionId, branchId)}/sandboxes`);
  }

  async listSandboxFiles(
    sessionId: string,
    branchId: string,
    name: string,
    options?: SandboxListOptions & { path?: string },
  ): Promise<SandboxEntry[]> {
    return this.http.get(`${sandboxPath(sessionId, branchId, name)}/files`, options);
  }

  async downloadSandboxFile(
    sessionId: string,
    branchId: string,
    name: string,
    path: string,
    { version }: { version?: number } = {},
  ): Promise<Blob> {
    const route = `${sandboxPath(sessionId, branchId, name)}/file`;
    return this.http.blob(withQuery(route, { path, version }));
  }

  /** Newest first. */
  async getSandboxHistory(
    sessionId: string,
    branchId: string,
    name: string,
    options?: SandboxHistoryOptions,
  ): Promise<SandboxVersion[]> {
    return this.http.get(`${sandboxPath(sessionId, branchId, name)}/history`, options);
  }

  async getSandboxDiff(
    sessionId: string,
    branchId: string,
    name: string,
    versions: { from: number; to?: number },
  ): Promise<SandboxDifference[]> {
    return this.http.get(`${sandboxPath(sessionId, branchId, name)}/diff`, versions);
  }
}

function sandboxPath(sessionId: string, branchId: string, name: string): string {
  return `${branchPath(sessionId, branchId)}/sandboxes${segment("sandbox name", name)}`;
}
