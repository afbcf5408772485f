/** Between what is typed on a command line and a config's JSON. */
import { type JsonObject, type JsonValue, isRecord } from "../../protocol/json.js";
import type { SettingManifest } from "../../protocol/manifest.js";
import { mergeDifference } from "../../protocol/merge-patch.js";
import type { ConfigView } from "../../protocol/resources.js";

export function settingOf(view: ConfigView, key: string): SettingManifest | undefined {
  const declared = view.settings.find((setting) => setting.key === key);
  // A secret stays one under a version that does not know it.
  const isSecret = view.secrets.includes(key) && !Object.hasOwn(view.effective, key);
  return declared ?? (isSecret ? { key, type: "secret" } : undefined);
}

/** A key that has dots in its own name is not split. */
export function pathOf(view: ConfigView, key: string): string[] {
  const path = settingOf(view, key) || Object.hasOwn(view.effective, key) ? [key] : key.split(".");
  if (path.includes("")) throw new Error(`"${key}" is not a key. Give one such as voice.tone.`);
  return path;
}

export function valueAt(config: JsonObject, path: string[]): JsonValue | undefined {
  let value: JsonValue | undefined = config;
  for (const key of path) {
    value = isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  }
  return value;
}

/** The merge patch that puts `value` in place of what is at `path`. `null` removes it. */
export function patchFor(values: JsonObject, path: string[], value: JsonValue): JsonObject {
  const old = valueAt(values, path);
  const change = isRecord(old) && isRecord(value) ? mergeDifference(old, value) : value;
  return path.reduceRight((inner, key) => ({ [key]: inner }), change) as JsonObject;
}

/** The server checks the type. Without a declaration, text that is not JSON is a string. */
export function parseValue(text: string, setting: SettingManifest | undefined): JsonValue {
  if (setting?.type === "string" || setting?.type === "secret") return text;
  try {
    // A number too large for JSON would be sent as null, which removes the key.
    const value = JSON.parse(text) as JsonValue;
    return value === Infinity || value === -Infinity ? text : value;
  } catch (error) {
    if (setting?.type !== "json" && !/^\s*[[{]/.test(text)) return text;
    const reason = (error as Error).message;
    throw new Error(`The value is not JSON: ${reason}. A string needs quotes: '"text"'.`, {
      cause: error,
    });
  }
}

/** Each value with its dotted key. */
export function flatten(config: JsonObject, prefix = ""): [key: string, value: JsonValue][] {
  return Object.entries(config).flatMap(([key, value]) =>
    isRecord(value) && Object.keys(value).length > 0
      ? flatten(value, `${prefix}${key}.`)
      : [[prefix + key, value]],
  );
}
