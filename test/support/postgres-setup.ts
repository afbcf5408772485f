/** Starts the one PostgreSQL that the end-to-end tests share, each with a database of its own. */
import { startPostgres } from "./postgres.js";

export default async function setup({ provide }) {
  const postgres = await startPostgres({ max_connections: 400 });
  provide("postgresUrl", postgres.url);
  return () => postgres.close();
}
