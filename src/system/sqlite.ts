/** Chooses the SQLite driver: Node's own where it has an authorizer, else a package with its API. */
import { createRequire } from "node:module";

interface Driver {
  DatabaseSync: { prototype: object };
}

let driver: Driver | undefined;

function loadBuiltInDriver(): Driver | undefined {
  // Some Node versions warn, on loading it, that the module is experimental.
  // eslint-disable-next-line @typescript-eslint/unbound-method -- only put back, never called
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return process.getBuiltinModule("node:sqlite") as Driver | undefined;
  } finally {
    process.emitWarning = emitWarning;
  }
}

function loadDriver(): Driver {
  const builtIn = loadBuiltInDriver();
  if (builtIn && "setAuthorizer" in builtIn.DatabaseSync.prototype) return builtIn;
  return createRequire(import.meta.url)("@photostructure/sqlite") as Driver;
}

/** A module with the API of `node:sqlite`. Each caller declares the part that it uses. */
export function sqliteDriver(): unknown {
  return (driver ??= loadDriver());
}
