/** Options that several commands share. */
import path from "node:path";
import { InvalidArgumentError, Option } from "commander";
import { DEFAULT_PORT } from "../protocol/defaults.js";

const DEFAULT_URL = `http://127.0.0.1:${DEFAULT_PORT}`;

export function portOption(): Option {
  return new Option("--port <number>", "the port to listen on; 0 takes any free one")
    .default(DEFAULT_PORT)
    .argParser((text) => {
      if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
      throw new InvalidArgumentError("Give a number from 0 to 65535.");
    });
}

export function dataOption(): Option {
  return new Option("--data <folder>", "where conversations are stored").default(".dormer");
}

export function sandboxFoldersOption(): Option {
  return new Option(
    "--sandbox-folders <folders>",
    `folders that sandboxes' commands may read, with "${path.delimiter}" between them`,
  ).argParser((text, earlier: string[] = []) => [
    ...earlier,
    ...text.split(path.delimiter).filter(Boolean),
  ]);
}

export function urlOption(): Option {
  return new Option("--url <url>", "the server")
    .env("DORMER_URL")
    .default(DEFAULT_URL)
    .argParser((text) => {
      if (/^https?:\/\//i.test(text) && URL.canParse(text)) return text;
      throw new InvalidArgumentError(`Give a whole URL, such as ${DEFAULT_URL}.`);
    });
}

export function keyOption(): Option {
  return new Option("--key <key>", "a key or token, if the server needs one").env("DORMER_KEY");
}

/** What a suggested command needs, if anything, to reach this server. */
export function urlArguments(url: string): string[] {
  return url === (process.env.DORMER_URL ?? DEFAULT_URL) ? [] : ["--url", url];
}
