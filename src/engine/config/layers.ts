/** Config is the manifest's defaults, then the operator's layer, then the session's. */
import { type JsonObject, type JsonValue } from "../../protocol/json.js";
import type { AgentManifest, SettingManifest } from "../../protocol/manifest.js";
import { mergePatch } from "../../protocol/merge-patch.js";
import { Refusal } from "../refusal.js";
import type { Vault } from "./vault.js";

const MAX_LAYER_BYTES = 256 * 1024;

export interface Layer {
  values: JsonObject;
  /** Sealed. */
  secrets: Record<string, string>;
}

export interface ResolvedConfig {
  config: JsonObject;
  secrets: Record<string, string>;
  /** Why no turn can run with it, if none can. */
  problem?: string;
}

export const EMPTY_LAYER: Layer = { values: {}, secrets: {} };

export function layerName(agentId: string): string {
  return `config/${agentId}`;
}

export function resolveConfig(
  manifest: AgentManifest,
  operator: Layer,
  session: Layer,
  vault: Vault,
): ResolvedConfig {
  const config = mergePatch(mergePatch(manifest.config, operator.values), session.values);
  const resolved: ResolvedConfig = { config, secrets: {} };
  for (const setting of manifest.settings) {
    const { key, type, required } = setting;
    const isSessions = Object.hasOwn(type === "secret" ? session.secrets : session.values, key);
    const level = isSessions ? " --session <id>" : "";
    const remedy = `Set it with: dormer config set ${manifest.id} ${key}${level}`;
    let value = ownValue(config, key);
    if (type === "secret") {
      delete config[key];
      const sealed = ownValue((isSessions ? session : operator).secrets, key) as string | undefined;
      value = sealed && vault.open(sealed, `${manifest.id}/${key}`);
      if (value !== undefined) resolved.secrets[key] = value;
      else if (sealed)
        resolved.problem ??= `The secret "${key}" was stored under another DORMER_SECRET. ${remedy}`;
    }
    const problem =
      value === undefined
        ? required && `The setting "${key}" has no value.`
        : typeProblem(setting, value);
    if (problem) resolved.problem ??= `${problem} ${remedy}`;
  }
  return resolved;
}

/** `ctx.settings`: the declared keys of a config, and the secrets. */
export function settingsOf(
  { settings }: AgentManifest,
  config: JsonObject,
  secrets: Record<string, string>,
): JsonObject {
  const present = settings.filter(({ key }) => Object.hasOwn(config, key));
  return { ...Object.fromEntries(present.map(({ key }) => [key, config[key]!])), ...secrets };
}

/** Applies a merge patch, refusing all of it if any part is not allowed. */
export function changeLayer(
  layer: Layer,
  operator: Layer,
  patch: JsonObject,
  manifest: AgentManifest,
  vault: Vault,
): Layer {
  const secrets = new Map(Object.entries(layer.secrets));
  const plain = new Map(Object.entries(patch));
  const settings = withStoredSecrets(manifest, { ...operator.secrets, ...layer.secrets });
  for (const [key, value] of plain) {
    if (value !== null && !Object.hasOwn(manifest.config, key)) refuseMistypedSecret(key, settings);
  }
  for (const setting of settings) {
    const { key, type } = setting;
    const value = plain.get(key);
    const problem = value !== undefined && value !== null && typeProblem(setting, value);
    if (problem) throw new Refusal("InvalidInput", problem);
    if (type !== "secret" || value === undefined) continue;
    // Also removes a value from before the key was declared a secret.
    plain.set(key, null);
    if (value !== null) secrets.set(key, vault.seal(value as string, `${manifest.id}/${key}`));
  }
  for (const [key, value] of Object.entries(patch)) if (value === null) secrets.delete(key);

  const values = mergePatch(layer.values, Object.fromEntries(plain));
  const changed = { values, secrets: Object.fromEntries(secrets) };
  if (JSON.stringify(changed).length <= MAX_LAYER_BYTES) return changed;
  throw new Refusal("TooLarge", `An agent's config may be ${MAX_LAYER_BYTES} bytes at most.`);
}

/** A secret that only another version declares must not turn into a plain value after a rollback. */
function withStoredSecrets(
  { settings: declared, config }: AgentManifest,
  secrets: Layer["secrets"],
): SettingManifest[] {
  const undeclared = Object.keys(secrets).filter(
    (key) => !isAmong(declared, key) && !Object.hasOwn(config, key),
  );
  return [...declared, ...undeclared.map((key) => ({ key, type: "secret" }) as const)];
}

function refuseMistypedSecret(key: string, settings: SettingManifest[]): void {
  if (isAmong(settings, key)) return;
  const bare = (name: string): string => name.toLowerCase().replace(/[_-]/g, "");
  const meant = settings.find((other) => other.type === "secret" && bare(other.key) === bare(key));
  if (!meant) return;
  const problem = `"${key}" is not a setting, and its value would be stored unencrypted.`;
  throw new Refusal("InvalidInput", `${problem} Use the secret's exact name, "${meant.key}".`);
}

function isAmong(settings: SettingManifest[], key: string): boolean {
  return settings.some((setting) => setting.key === key);
}

function typeProblem({ key, type }: SettingManifest, value: JsonValue): string | undefined {
  const wanted = type === "secret" ? "string" : type;
  if (wanted === "json" || typeof value === wanted) return undefined;
  return `The setting "${key}" must be a ${wanted}.`;
}

function ownValue(object: JsonObject, key: string): JsonValue | undefined {
  return Object.hasOwn(object, key) ? (object[key] ?? undefined) : undefined;
}
