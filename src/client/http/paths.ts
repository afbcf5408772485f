/** Where things are on the server. */
import { createValidationError } from "../errors.js";

/** One agent on one branch. */
export interface Scope {
  agentId: string;
  sessionId: string;
  branchId: string;
}

export const MAIN_BRANCH = "main";

/** An id as one path segment. URLs resolve `.` and `..` even when they are escaped. */
export function segment(name: string, id: string | undefined): string {
  if (!id || id === "." || id === "..") {
    throw createValidationError(`Give a ${name}: ${JSON.stringify(id)} is not a usable id.`);
  }
  return `/${encodeURIComponent(id)}`;
}

export function agentPath(agentId: string): string {
  return `/agents${segment("agentId", agentId)}`;
}

export function sessionPath(sessionId: string): string {
  return `/sessions${segment("sessionId", sessionId)}`;
}

export function branchPath(sessionId: string, branchId: string): string {
  return `${sessionPath(sessionId)}/branches${segment("branchId", branchId)}`;
}

export function scopePath({ agentId, sessionId, branchId }: Scope): string {
  return agentPath(agentId) + branchPath(sessionId, branchId);
}

export function runPath(scope: Scope, runtimeRunId: string): string {
  return `${scopePath(scope)}/runs${segment("runtimeRunId", runtimeRunId)}`;
}

export function contentPath(sessionId: string, branchId: string, contentId: string): string {
  return `${branchPath(sessionId, branchId)}/content${segment("contentId", contentId)}`;
}

export function configPath(agentId: string, sessionId: string | undefined): string {
  return `${agentPath(agentId)}${sessionId === undefined ? "" : sessionPath(sessionId)}/config`;
}

export function withQuery(path: string, query: object = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return given.length > 0 ? `${path}?${new URLSearchParams(given).toString()}` : path;
}
