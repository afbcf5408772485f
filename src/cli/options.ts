/** Options that several commands share. */
import { InvalidArgumentError, Option } from "commander";

const DEFAULT_PORT = 5135;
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

/** What a suggested command needs, if anything, to reach this server. */
export function urlArguments(url: string): string[] {
  return url === (process.env.DORMER_URL ?? DEFAULT_URL) ? [] : ["--url", url];
}
