/** Turns a manifest into a declaration file that fills the SDK's `Known…` interfaces. */
import type { AgentManifest, SettingManifest } from "../../protocol/manifest.js";
import { SchemaTypes, member } from "./schema-types.js";

export const HEADER = "// Written by `dormer typegen` from dormer.config.ts. Do not edit it.";

/** The SDK declares these itself, and an interface cannot have a member twice. */
const BUILT_IN_EVENTS = ["user_message", "review", "schedule", "steer"];

const SETTING_TYPES: Record<SettingManifest["type"], string> = {
  string: "string",
  secret: "string",
  number: "number",
  boolean: "boolean",
  json: "unknown",
};

export function generateTypes(manifest: AgentManifest): string {
  const schemas = new SchemaTypes();
  const events = Object.entries(manifest.events)
    .filter(([type]) => !BUILT_IN_EVENTS.includes(type))
    .map(([type, { schema }]) => member(type, schemas.typeOf(schema)));
  const settings = manifest.settings.map(({ key, type, required, description }) => {
    const isOptional = !required && !Object.hasOwn(manifest.config, key);
    return member(key, SETTING_TYPES[type], { isOptional, description });
  });
  const interfaces = {
    KnownEventTypes: events,
    KnownCubbies: manifest.cubbies.map(({ alias }) =>
      member(alias, 'import("dormer").CubbyHandle'),
    ),
    KnownModels: Object.keys(manifest.models).map((alias) =>
      member(alias, 'import("dormer").ModelHandle'),
    ),
    KnownSettings: settings,
  };
  const blocks = Object.entries(interfaces)
    .filter(([, members]) => members.length > 0)
    .flatMap(([name, members]) => [
      `  interface ${name} {`,
      ...members.map((line) => `    ${line}`),
      "  }",
    ]);
  const lines = [HEADER, 'import "dormer";', "", ...schemas.aliases];
  return [...lines, 'declare module "dormer" {', ...blocks, "}", ""].join("\n");
}
