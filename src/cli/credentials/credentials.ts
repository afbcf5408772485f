/** `dormer keys` and `dormer token`. A new credential is alone on standard output, for `$(…)`. */
import type { IssuedToken, OperatorKey } from "../../protocol/resources.js";
import { printJson, printTable } from "../output.js";
import { type RemoteOptions, request } from "../remote.js";
import { printLine } from "../terminal.js";

const { stdout, stderr } = process;

export interface CredentialOptions extends RemoteOptions {
  deployOnly?: boolean;
}

export interface TokenOptions extends RemoteOptions {
  expires: string;
  role?: string[];
}

export async function listKeys(options: CredentialOptions): Promise<void> {
  const { body: keys } = await request<OperatorKey[]>(options, "GET", "/keys");
  if (options.json) return printJson(keys);
  if (keys.length === 0) return printLine(stderr, "No keys are stored.", "dim");
  const rows = keys.map(({ id, name, scope, createdAt }) => [id, name, scope, createdAt]);
  printTable([["ID", "NAME", "SCOPE", "CREATED"], ...rows]);
}

export async function createKey(name: string, options: CredentialOptions): Promise<void> {
  const scope = options.deployOnly ? "deploy" : "full";
  const { body: made } = await request<OperatorKey & { key: string }>(options, "POST", "/keys", {
    name,
    scope,
  });
  printLine(stdout, options.json ? JSON.stringify(made) : made.key);
  printLine(stderr, `Made the ${scope} key ${made.id}. It cannot be shown again.`, "dim");
}

export async function revokeKey(id: string, options: CredentialOptions): Promise<void> {
  // A whole key must not go into a URL, which proxies log.
  const keyId = /^dk_([\da-f]+)_/.exec(id)?.[1] ?? id;
  await request(options, "DELETE", `/keys/${encodeURIComponent(keyId)}`);
  printLine(stdout, `Revoked ${keyId}.`);
}

export async function issueToken(userId: string, options: TokenOptions): Promise<void> {
  const wanted = { userId, expiresIn: options.expires, roles: options.role };
  const { body: issued } = await request<IssuedToken>(options, "POST", "/tokens", wanted);
  printLine(stdout, options.json ? JSON.stringify(issued) : issued.token);
}
