/** A migration is known by its name and a hash of its text, so that an edit can be noticed. */
import { createHash } from "node:crypto";
import { namedError } from "../../protocol/errors.js";
import type { CubbyManifest } from "../../protocol/manifest.js";
import type { Migration } from "../../protocol/sql.js";

const fingerprints = new WeakMap<CubbyManifest, string[]>();

export function fingerprintsOf(cubby: CubbyManifest): string[] {
  let list = fingerprints.get(cubby);
  if (!list) {
    list = cubby.migrations.map(({ name, sql }) => {
      const hash = createHash("sha256").update(sql.trim()).digest("base64url").slice(0, 11);
      return `${hash} ${name}`;
    });
    fingerprints.set(cubby, list);
  }
  return list;
}

/**
 * Throws if the declared migrations contradict the applied ones. They may stop short of them: older
 * code, after a rollback, runs on the newer tables.
 */
export function pendingMigrations(cubby: CubbyManifest, applied: string[]): Migration[] {
  const declared = fingerprintsOf(cubby);
  const index = applied.findIndex(
    (fingerprint, at) => at < declared.length && declared[at] !== fingerprint,
  );
  if (index === -1) return cubby.migrations.slice(applied.length);

  const appliedName = applied[index]!.replace(/^\S+ /, "");
  const { name } = cubby.migrations[index]!;
  const problem = name === appliedName ? "has been edited since" : `now has ${name} in its place`;
  throw namedError(
    "MigrationError",
    `The migration ${appliedName} of the cubby "${cubby.alias}" has been applied, and ${problem}. ` +
      "Put it back as it was, and make the change in a new migration with a higher number.",
  );
}
