/** Checks of the PostgreSQL database that nodes share. They change nothing in it. */
import type { Environment } from "../protocol/providers.js";
import { Database } from "../store/postgres/database.js";
import { lockFormat } from "../store/postgres/migrations.js";
import { sql } from "../store/postgres/sql.js";
import { type Finding, fault, ok } from "./findings.js";

export async function checkDatabase(url: string, env: Environment): Promise<Finding[]> {
  const found = await inspect(url).catch((error: Error) =>
    fault("postgres", "The database cannot be used.", error.message),
  );
  if (env.DORMER_SECRET) return [found];
  const remedy = "Give every node the same one. Try: openssl rand -hex 32";
  return [found, fault("secret", "--store needs DORMER_SECRET.", remedy)];
}

async function inspect(url: string): Promise<Finding> {
  const database = new Database({ url });
  const { address } = database;
  try {
    const format = await database.slowTransaction((query) => lockFormat(query, address));
    const [settings] = await database.query<{ fsync: string }>(sql`SHOW fsync`);
    if (settings!.fsync === "off") {
      const detail = `${address} has fsync off, so a power cut can lose acknowledged turns.`;
      return fault("postgres", detail, "Set fsync = on in its configuration.");
    }
    return ok("postgres", `${address} can be reached, and ${format ? "has a store" : "is empty"}.`);
  } finally {
    await database.close();
  }
}
