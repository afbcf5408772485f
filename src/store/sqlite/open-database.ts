/** Opens the database file, creating it if need be, and refuses one that it cannot understand. */
import { Database, SQLITE_NOTADB, hasErrorCode } from "./driver.js";
import { APPLICATION_ID, FORMAT_VERSION, SCHEMA } from "./schema.js";

export const BUSY_TIMEOUT_MS = 5000;

// The page size must be set before WAL mode, and `fullfsync` is what makes macOS really sync.
const SETTINGS = `
PRAGMA page_size = 8192;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA wal_autocheckpoint = 2048;
PRAGMA journal_size_limit = ${32 * 2 ** 20};
PRAGMA foreign_keys = ON;
PRAGMA secure_delete = ON;
PRAGMA temp_store = MEMORY;
`;

interface Identity {
  application: number;
  version: number;
  tables: number;
}

export function openDatabase(path: string): Database {
  const database = new Database(path);
  try {
    database.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}`);
    const isNew = checkFormat(database, path) === "new";
    database.exec(SETTINGS);
    if (isNew) {
      database.exec(`
        BEGIN IMMEDIATE;
        ${SCHEMA}
        PRAGMA application_id = ${APPLICATION_ID};
        PRAGMA user_version = ${FORMAT_VERSION};
        COMMIT`);
    }
    return database;
  } catch (error) {
    database.close();
    throw hasErrorCode(error, SQLITE_NOTADB) ? notOurs(path) : error;
  }
}

/** Only reads, so that a refused file is left as it was. */
function checkFormat(database: Database, path: string): "new" | "current" {
  // Litestream adds its own tables to any file that it watches, even an empty one.
  const { application, version, tables } = database.get<Identity>(
    `SELECT application_id AS application, user_version AS version,
       (SELECT count(*) FROM sqlite_schema WHERE name NOT GLOB '_litestream_*') AS tables
     FROM pragma_application_id, pragma_user_version`,
  )!;
  if (application === 0 && tables === 0) return "new";
  if (application !== APPLICATION_ID) throw notOurs(path);
  if (version > FORMAT_VERSION) {
    throw new Error(
      `${path} was written by a newer Dormer (format ${version}; this one reads format ` +
        `${FORMAT_VERSION}). It is untouched. Upgrade Dormer, or choose another folder with --data.`,
    );
  }
  return "current";
}

function notOurs(path: string): Error {
  return new Error(
    `${path} is not a Dormer database. It is untouched. ` +
      "Move it away, or choose another folder with --data.",
  );
}
