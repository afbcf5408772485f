import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import path from "node:path";
import type { Keys } from "../http/access/keys.js";
import type { LogLine } from "./index.js";

const MIN_CHARS = 16;

/** The given secret, or else the one beside the database, which is made at the first start. */
export function loadSecret(dataFolder: string, given: string | undefined): string {
  if (given) {
    if (given.length >= MIN_CHARS) return given;
    throw new Error(
      `DORMER_SECRET needs ${MIN_CHARS} characters or more. Try: openssl rand -hex 32`,
    );
  }
  const file = path.join(dataFolder, "secret.key");
  if (!existsSync(file)) {
    writeFileSync(`${file}.new`, randomBytes(32).toString("hex"), { mode: 0o600, flush: true });
    renameSync(`${file}.new`, file);
  }
  return readFileSync(file, "utf8").trim();
}

/** The key goes into a file, and not the log, which may be kept anywhere. */
export async function createFirstKey(
  keys: Keys,
  dataFolder: string,
  log: (line: LogLine) => void,
): Promise<void> {
  const file = path.resolve(dataFolder, "admin.key");
  await keys.create("admin", "full", (key) =>
    writeFileSync(file, `${key}\n`, { mode: 0o600, flush: true }),
  );
  log({
    level: "warn",
    text: `An operator key has been made. It is in ${file}. Move it somewhere safe.`,
  });
}
