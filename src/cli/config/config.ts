/** `dormer config`: each exported function is one of its subcommands. */
import { configPath } from "../../client/http/paths.js";
import type { JsonObject } from "../../protocol/json.js";
import type { ConfigView } from "../../protocol/resources.js";
import { commandLine } from "../installation.js";
import { urlArguments } from "../options.js";
import { printJson } from "../output.js";
import { type RemoteOptions, request } from "../remote.js";
import { printLine } from "../terminal.js";
import { readValue } from "./read-value.js";
import { flatten, parseValue, patchFor, pathOf, settingOf, valueAt } from "./values.js";

export interface ConfigOptions extends RemoteOptions {
  session?: string;
}

export async function list(agentId: string, options: ConfigOptions): Promise<void> {
  const view = await read(agentId, options);
  if (options.json) return printJson(view);

  const { effective, values, secrets, settings } = view;
  const setHere = new Map(flatten(values));
  const inherited = options.session === undefined ? "default" : "inherited";
  const unset = options.session === undefined ? "not set" : "not set in this session";
  const lines = [
    ...flatten(effective).map(
      ([key, value]) =>
        `${key} = ${JSON.stringify(value)}${setHere.has(key) ? "" : ` (${inherited})`}`,
    ),
    ...secrets.map((key) => `${key} (secret, set)`),
    ...settings
      .filter(({ key }) => !Object.hasOwn(effective, key) && !secrets.includes(key))
      .map(({ key, type }) => `${key} (${type}, ${unset})`),
  ];
  for (const line of lines.sort()) print(line);
  if (lines.length === 0) printLine(process.stderr, `"${agentId}" has no config.`, "dim");
  warn(view);
}

export async function get(agentId: string, key: string, options: ConfigOptions): Promise<void> {
  const view = await read(agentId, options);
  if (settingOf(view, key)?.type === "secret") {
    throw new Error(`"${key}" is a secret, and cannot be read. ${listAdvice(agentId, options)}`);
  }
  const value = valueAt(view.effective, pathOf(view, key));
  if (value === undefined)
    throw new Error(`"${key}" has no value. ${listAdvice(agentId, options)}`);
  print(typeof value === "string" && !options.json ? value : JSON.stringify(value));
}

export async function set(
  agentId: string,
  key: string,
  given: string | undefined,
  options: ConfigOptions,
): Promise<void> {
  const view = await read(agentId, options);
  const setting = settingOf(view, key);
  // It may be a secret under a mistyped name, which would be stored unencrypted.
  if (given === undefined && !setting) {
    const problem = `"${key}" is not a declared setting, so give its value after it.`;
    throw new Error(`${problem} ${listAdvice(agentId, options)}`);
  }
  const isSecret = setting?.type === "secret";
  const text = given ?? (await readValue(key, isSecret));
  if (text === "" && (isSecret || given === undefined)) {
    throw new Error(`No value was given for "${key}", so nothing has changed.`);
  }
  const value = parseValue(text, setting);
  if (value === null) throw new Error(`A value cannot be null. To remove "${key}", use unset.`);
  // The server may know it for a secret from another level.
  const done = (after: ConfigView): string =>
    settingOf(after, key)?.type === "secret"
      ? `Set the secret ${key}.`
      : `Set ${key} to ${JSON.stringify(value)}.`;
  await change(agentId, patchFor(view.values, pathOf(view, key), value), done, options);
}

export async function unset(agentId: string, key: string, options: ConfigOptions): Promise<void> {
  const view = await read(agentId, options);
  const isSecret = view.secrets.includes(key);
  const path = isSecret ? [key] : pathOf(view, key);
  if (!isSecret && valueAt(view.values, path) === undefined) {
    throw new Error(`"${key}" is not set at this level. ${listAdvice(agentId, options)}`);
  }
  await change(agentId, patchFor(view.values, path, null), () => `Unset ${key}.`, options);
}

async function read(agentId: string, options: ConfigOptions): Promise<ConfigView> {
  const { body } = await request<ConfigView>(options, "GET", configPath(agentId, options.session));
  return body;
}

async function change(
  agentId: string,
  patch: JsonObject,
  done: (after: ConfigView) => string,
  options: ConfigOptions,
): Promise<void> {
  const path = configPath(agentId, options.session);
  const { body: view } = await request<ConfigView>(options, "PATCH", path, patch);
  if (options.json) return printJson(view);
  print(done(view));
  warn(view);
}

function listAdvice(agentId: string, { url, session }: ConfigOptions): string {
  const level = session === undefined ? [] : ["--session", session];
  return `Try: ${commandLine("config", "list", agentId, ...level, ...urlArguments(url))}`;
}

function warn({ problem }: ConfigView): void {
  if (problem) printLine(process.stderr, `warning: ${problem}`, "yellow");
}

function print(line: string): void {
  printLine(process.stdout, line);
}
