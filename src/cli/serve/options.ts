/** The options of `dormer serve`. Each has a variable, which may also be in a `.env` file. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { DEFAULT_HOST } from "../../protocol/defaults.js";
import type { Environment } from "../../protocol/providers.js";
import { dataOption, portOption, sandboxFoldersOption } from "../options.js";

export interface PlaceOptions {
  port: number;
  host: string;
  data: string;
  store?: string;
  replica?: string;
  sandboxFolders?: string[];
}

export interface ServeOptions extends PlaceOptions {
  cors?: string[];
  oidcIssuer?: string;
  oidcAudience?: string;
  oidcRolesClaim?: string;
  rateLimit?: number;
  maxStreamsPerUser?: number;
  maxStreams?: number;
  maxConnections?: number;
  maxIncomingBytesPerUser?: number;
  maxIncomingBytes?: number;
  maxOutgoingBytesPerUser?: number;
  maxOutgoingBytes?: number;
}

export function placeOptions(): Option[] {
  return [
    portOption(),
    new Option("--host <address>", "the address to listen on; 0.0.0.0 is all")
      .default(DEFAULT_HOST)
      // Node takes an empty address for all of them.
      .argParser((text) => text || DEFAULT_HOST),
    dataOption(),
    new Option("--store <url>", "postgres://…, to run as one of several nodes"),
    new Option("--replica <url>", "s3://bucket/path, to replicate to and restore from"),
    sandboxFoldersOption(),
  ].map(withVariable);
}

export function accessOptions(): Option[] {
  return [
    new Option(
      "--cors <origins>",
      "the sites whose pages may call it, with commas; * is any",
    ).argParser(parseOrigins),
    new Option("--oidc-issuer <url>", "also take tokens from this OpenID Connect issuer").argParser(
      parseIssuer,
    ),
    new Option("--oidc-audience <name>", "the audience that those tokens must name"),
    new Option("--oidc-roles-claim <name>", "the claim with a user's roles (default: roles)"),
    limit("--rate-limit <number>", "requests a second, for each user"),
    limit("--max-streams-per-user <number>", "live streams, for each user"),
    limit("--max-streams <number>", "live streams, in all"),
    limit("--max-connections <number>", "open sockets, in all"),
    limit("--max-incoming-bytes-per-user <number>", "bytes being received at once, for each user"),
    limit("--max-incoming-bytes <number>", "bytes being received at once, in all"),
    limit("--max-outgoing-bytes-per-user <number>", "bytes waiting to be sent, for each user"),
    limit("--max-outgoing-bytes <number>", "bytes waiting to be sent, in all"),
  ].map(withVariable);
}

/** The command's options. Those that it was not given come from `variables`, if they are there. */
export function readOptions<Options>(command: Command, variables: Environment): Options {
  const values = command.opts();
  for (const option of command.options) {
    const name = option.attributeName();
    const text = option.envVar && variables[option.envVar];
    if (!text || (command.getOptionValueSource(name) ?? "default") !== "default") continue;
    try {
      values[name] = option.parseArg ? option.parseArg(text, undefined) : text;
    } catch (cause) {
      throw new Error(`${option.envVar} in .env is invalid. ${(cause as Error).message}`, {
        cause,
      });
    }
  }
  return values as Options;
}

function withVariable(option: Option): Option {
  return option.env(`DORMER_${option.name().toUpperCase().replaceAll("-", "_")}`);
}

function limit(flags: string, description: string): Option {
  return new Option(flags, description).argParser((text) => {
    if (/^[1-9]\d*$/.test(text)) return Number(text);
    throw new InvalidArgumentError("Give a whole number, 1 or more.");
  });
}

function parseOrigins(text: string, earlier: string[] = []): string[] {
  const origins = text.split(/[\s,]+/).filter(Boolean);
  return [...earlier, ...origins.map(parseOrigin)];
}

function parseOrigin(text: string): string {
  const origin = text.toLowerCase().replace(/\/$/, "");
  if (origin === "*" || /^[a-z][\w+.-]*:\/\/[^/*?#@]+$/.test(origin)) return origin;
  throw new InvalidArgumentError("Give origins with no path, such as https://app.example.com.");
}

function parseIssuer(text: string): string {
  if (text === "" || (/^https?:\/\//.test(text) && URL.canParse(text))) return text;
  throw new InvalidArgumentError("Give the issuer's URL, as its tokens have it in iss.");
}
