/** `dormer keys` and `dormer token`. A new credential is alone on standard output, for `$(…)`. */
import { Http } from "../../client/http/http.js";
import { AgentError } from "../../node-client/index.js";
import type { IssuedToken, OperatorKey } from "../../protocol/resources.js";
import { printLine } from "../terminal.js";

const { stdout, stderr } = process;

export interface CredentialOptions {
  url: string;
  key?: string;
  json?: boolean;
  deployOnly?: boolean;
}

export interface TokenOptions extends CredentialOptions {
  expires: string;
  role?: string[];
}

export async function listKeys(options: CredentialOptions): Promise<void> {
  const keys = await call<OperatorKey[]>(options, "GET", "/keys");
  if (options.json) return printLine(stdout, JSON.stringify(keys));
  for (const { id, scope, createdAt, name } of keys) {
    printLine(stdout, [id, scope.padEnd("deploy".length), createdAt, name].join("  "));
  }
  if (keys.length === 0) printLine(stderr, "No keys are stored.", "dim");
}

export async function createKey(name: string, options: CredentialOptions): Promise<void> {
  const scope = options.deployOnly ? "deploy" : "full";
  const made = await call<OperatorKey & { key: string }>(options, "POST", "/keys", { name, scope });
  printLine(stdout, options.json ? JSON.stringify(made) : made.key);
  printLine(stderr, `Made the ${scope} key ${made.id}. It cannot be shown again.`, "dim");
}

export async function revokeKey(id: string, options: CredentialOptions): Promise<void> {
  // A whole key must not go into a URL, which proxies log.
  const keyId = /^dk_([\da-f]+)_/.exec(id)?.[1] ?? id;
  await call(options, "DELETE", `/keys/${encodeURIComponent(keyId)}`);
  printLine(stdout, `Revoked ${keyId}.`);
}

export async function issueToken(userId: string, options: TokenOptions): Promise<void> {
  const request = { userId, expiresIn: options.expires, roles: options.role };
  const issued = await call<IssuedToken>(options, "POST", "/tokens", request);
  printLine(stdout, options.json ? JSON.stringify(issued) : issued.token);
}

async function call<Result>(
  { url, key }: CredentialOptions,
  method: string,
  path: string,
  body?: unknown,
): Promise<Result> {
  try {
    return await new Http(url, { token: key }).json(path, { method, body: JSON.stringify(body) });
  } catch (error) {
    if (!(error instanceof AgentError && error.isUnauthorized())) throw error;
    throw new Error(`${error.message} Give a key with --key or DORMER_KEY.`, { cause: error });
  }
}
