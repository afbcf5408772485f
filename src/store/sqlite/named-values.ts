/** Small named texts. A `sessionRef` of `null` stands for the whole server. */
import { quote, unquote, type Database } from "./driver.js";

export function listValues(
  database: Database,
  sessionRef: number | null,
  prefix: string,
): [name: string, value: string][] {
  const quotedPrefix = quote(prefix).slice(0, -1);
  // No UTF-8 text holds the byte FF, so it sorts after whatever follows the prefix.
  const rows = database.all<{ name: string; value: string }>(
    "SELECT name, value FROM named_values WHERE session IS ? AND name >= ? AND name < ? || x'ff'",
    sessionRef,
    quotedPrefix,
    quotedPrefix,
  );
  const values = rows.map(({ name, value }): [string, string] => [unquote(name), unquote(value)]);
  // Quoting changes the order of some names.
  return values.sort(([a], [b]) => (a < b ? -1 : 1));
}

export function updateValue(
  database: Database,
  sessionRef: number | null,
  name: string,
  change: (value: string | undefined) => string | undefined,
): void {
  const removed = database.get<{ value: string }>(
    "DELETE FROM named_values WHERE session IS ? AND name = ? RETURNING value",
    sessionRef,
    quote(name),
  );
  const value = change(removed && unquote(removed.value));
  if (value === undefined) return;
  const sql = "INSERT INTO named_values (session, name, value) VALUES (?, ?, ?)";
  database.run(sql, sessionRef, quote(name), quote(value));
}
