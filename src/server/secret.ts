import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import path from "node:path";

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
