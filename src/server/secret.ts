/** The two things that a server keeps in files of their own: its secret, and its first key. */
import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import path from "node:path";
import type { EngineOptions } from "../engine/engine.js";
import type { Keys } from "../http/access/keys.js";
import type { Log, ServerOptions } from "./options.js";

const MIN_CHARS = 16;

const NOT_REPLICATED =
  "The key to secrets and tokens is in secret.key in the data folder, which is not replicated. " +
  "Set DORMER_SECRET to that file's text, keep a copy of it, and restart the server.";

/** The given secret, or else the one beside the database, which is made at the first start. */
export function loadSecret(
  options: ServerOptions,
  log: Log,
): Pick<EngineOptions, "secret" | "sealingRefusal"> {
  const secret = givenSecret(options);
  if (secret) return { secret };
  const file = path.join(options.data, "secret.key");
  if (!existsSync(file)) {
    writeFileSync(`${file}.new`, randomBytes(32).toString("hex"), { mode: 0o600, flush: true });
    renameSync(`${file}.new`, file);
  }
  const fromFile = readFileSync(file, "utf8").trim();
  if (!options.replica) return { secret: fromFile };
  log({ level: "warn", text: `Secrets cannot be stored yet. ${NOT_REPLICATED}` });
  return {
    secret: fromFile,
    sealingRefusal: `This secret could not be read after a restore. ${NOT_REPLICATED}`,
  };
}

export function requireSharedSecret(options: ServerOptions): string {
  const secret = givenSecret(options);
  if (secret) return secret;
  throw new Error(
    "--store needs DORMER_SECRET, the same on every node. If the data was moved from a folder, " +
      "use the text of its secret.key. Otherwise try: openssl rand -hex 32",
  );
}

function givenSecret({ secret = process.env.DORMER_SECRET }: ServerOptions): string | undefined {
  if (!secret || secret.length >= MIN_CHARS) return secret;
  throw new Error(`DORMER_SECRET needs ${MIN_CHARS} characters or more. Try: openssl rand -hex 32`);
}

/** The key goes into a file, and not the log, which may be kept anywhere. */
export async function createFirstKey(keys: Keys, dataFolder: string, log: Log): Promise<void> {
  const file = path.resolve(dataFolder, "admin.key");
  await keys.create("admin", "full", (key) =>
    writeFileSync(file, `${key}\n`, { mode: 0o600, flush: true }),
  );
  log({
    level: "warn",
    text: `An operator key has been made. It is in ${file}. Move it somewhere safe.`,
  });
}
