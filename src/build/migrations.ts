/** Reads a cubby's folder of migrations. */
import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync, readdirSync, statSync } from "node:fs";
import path from "node:path";
import type { Migration } from "../protocol/sql.js";
import { BuildError } from "./build-error.js";
import { shownPath } from "./shown-path.js";

/** In numeric order, so that `2-…` comes before `10-…`. */
export function readMigrations(folder: string): Migration[] {
  if (!existsSync(folder) || !statSync(folder).isDirectory()) {
    throw new BuildError(`${shownPath(folder)} is not a folder. A cubby's migrations name one.`);
  }
  const entries = readdirSync(folder, { withFileTypes: true });
  // Some tools give each migration a folder. Skipping those would leave the cubby without tables.
  const nested = entries.find((entry) => entry.isDirectory() && /^\d|\.sql$/i.test(entry.name));
  if (nested) {
    throw new BuildError(
      `${shownPath(folder, nested.name)} is a folder. Make each migration one .sql file beside it.`,
    );
  }
  const names = entries.map(({ name }) => name).filter((name) => /^[^.].*\.sql$/i.test(name));
  const byNumber = new Map<bigint, string>();
  for (const name of names.sort()) {
    const digits = /^\d+/.exec(name)?.[0];
    if (digits === undefined) {
      throw new BuildError(
        `${shownPath(folder, name)}: start the name with a number, as in 1-${name}.`,
      );
    }
    const other = byNumber.get(BigInt(digits));
    if (other) {
      throw new BuildError(
        `${shownPath(folder, name)} has the same number as ${other}. Renumber one.`,
      );
    }
    byNumber.set(BigInt(digits), name);
  }
  const ordered = [...byNumber].sort(([a], [b]) => (a < b ? -1 : 1));
  return ordered.map(([, name]) => ({ name, sql: readSql(path.join(folder, name)) }));
}

function readSql(file: string): string {
  const bytes = readFileSync(file);
  // UTF-16 without a BOM is valid UTF-8, but for its zeros.
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw new BuildError(`${shownPath(file)} is not UTF-8 text. Save it as UTF-8.`);
  }
  const sql = new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
  // `dormer dev` would apply a file that was only just created, and then refuse its text as an edit.
  if (sql.trim() === "")
    throw new BuildError(`${shownPath(file)} is empty. Write it, or remove it.`);
  return sql;
}
