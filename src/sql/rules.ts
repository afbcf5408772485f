/**
 * What an agent's SQL may not do: reach past its own file, change that file behind the write-ahead
 * log's back, or leave state in a connection that may be closed between any two calls.
 */

// The actions that SQLite asks its authorizer about.
const INSERT = 18;
const PRAGMA = 19;
const READ = 20;
const TRANSACTION = 22;
const UPDATE = 23;
const ATTACH = 24;
const DETACH = 25;
const CREATE_VIRTUAL_TABLE = 29;
const FUNCTION = 31;
const SAVEPOINT = 32;

/** Their argument says what to look at. */
const INSPECTING_PRAGMAS = new Set([
  ...["table_info", "table_xinfo", "table_list", "index_info", "index_xinfo", "index_list"],
  ...["foreign_key_list", "foreign_key_check", "integrity_check", "quick_check"],
]);

/** Their value is kept in the file, or lasts only as long as the transaction. */
const WRITABLE_PRAGMAS = new Set([
  "user_version",
  "application_id",
  "defer_foreign_keys",
  "optimize",
]);

const READABLE_PRAGMAS = new Set([
  ...["page_count", "page_size", "max_page_count", "freelist_count", "auto_vacuum", "encoding"],
  ...["schema_version", "data_version", "foreign_keys", "journal_mode", "recursive_triggers"],
  ...["collation_list", "function_list", "module_list", "pragma_list", "compile_options"],
]);

const NO_EXTENSIONS =
  "A cubby cannot load extensions. Use the built-in ones: JSON, FTS5, R*Tree and math functions.";

const REFUSED_FUNCTIONS = new Map([
  ["load_extension", NO_EXTENSIONS],
  ["fts3_tokenizer", NO_EXTENSIONS],
  ["icu_load_collation", NO_EXTENSIONS],
  ["optimize", "optimize() writes from inside a query. Use INSERT INTO t(t) VALUES ('optimize')."],
]);

export const NO_VACUUM =
  "A cubby cannot run VACUUM. Leave it out, as freed pages are reused; to copy data, SELECT it.";
export const NO_RAW_PAGES = "A cubby cannot use sqlite_dbpage. Use its tables instead.";
const NO_ATTACH =
  "A cubby cannot ATTACH or DETACH a database. Declare another cubby and query it on its own.";
const NO_TRANSACTIONS =
  "A cubby cannot run BEGIN, COMMIT, ROLLBACK or SAVEPOINT. " +
  "Use batch([...]), which runs its statements as one transaction.";
const NO_TEMPORARY_OBJECTS =
  "A cubby cannot hold temporary tables, views or triggers, as they would not outlast the call. " +
  "Use a WITH clause, or an ordinary table that you drop afterwards.";

export function pragmaMayWrite(name: string, hasValue: boolean): boolean {
  return name === "optimize" || (hasValue && !INSPECTING_PRAGMAS.has(name));
}

/** An authorizer's arguments. What `subject` and `detail` hold depends on the action. */
export type Access = [
  action: number,
  subject: string | null,
  detail: string | null,
  database: string | null,
  triggerOrView: string | null,
];

/** Why this access is refused, if it is, in a statement that may or may not write. */
export function refusalOf(access: Access, mayWrite: boolean): string | undefined {
  const [action, subject, detail, database] = access;
  switch (action) {
    case ATTACH:
    case DETACH:
      return NO_ATTACH;
    case TRANSACTION:
    case SAVEPOINT:
      return NO_TRANSACTIONS;
    case PRAGMA:
      return refusalOfPragma(subject!.toLowerCase(), detail !== null, mayWrite);
    case FUNCTION:
      return REFUSED_FUNCTIONS.get(detail!.toLowerCase());
    case CREATE_VIRTUAL_TABLE:
      return refusalOfTable(detail!);
    case INSERT:
      // However a temporary object is spelled, making it inserts into the temporary schema.
      return database === "temp" ? NO_TEMPORARY_OBJECTS : refusalOfTable(subject!);
    case READ:
    case UPDATE:
      return refusalOfTable(subject!);
    default:
      return undefined;
  }
}

function refusalOfTable(name: string): string | undefined {
  return name.toLowerCase() === "sqlite_dbpage" ? NO_RAW_PAGES : undefined;
}

function refusalOfPragma(name: string, hasValue: boolean, mayWrite: boolean): string | undefined {
  if (INSPECTING_PRAGMAS.has(name)) return undefined;
  if (WRITABLE_PRAGMAS.has(name)) {
    if (mayWrite || !pragmaMayWrite(name, hasValue)) return undefined;
    return `PRAGMA ${name} cannot be part of a query. Run it as a statement of its own.`;
  }
  if (READABLE_PRAGMAS.has(name) && !hasValue) return undefined;
  return (
    `A cubby cannot ${hasValue ? "set" : "run"} PRAGMA ${name}. Leave it out: Dormer manages the ` +
    "file, with foreign keys on. Pragmas that inspect, such as table_info, and user_version work."
  );
}
