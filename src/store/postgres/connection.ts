/** How every connection to the database is made. */
import pg from "pg";

export interface ConnectionOptions {
  url: string;
  /** The `application_name`, by which other nodes find this one's connections. */
  name?: string;
}

/** A database that says nothing for this long is taken to be out of reach. */
export const SILENCE_MS = 5000;

/** The server's or the role's defaults may be anything, so all that the store relies on is set. */
const SETTINGS = `
SET search_path = dormer;
SET default_transaction_isolation = 'read committed';
SET bytea_output = hex;
SET extra_float_digits = 3;
SET jit = off;
-- A prepared plan outlives the time when its tables were small enough to scan.
SET enable_seqscan = off;
-- A node that is paused or cut off must not keep its locks.
SET idle_in_transaction_session_timeout = '2s';
SET tcp_user_timeout = ${SILENCE_MS};
SET tcp_keepalives_idle = 10;
SET lock_timeout = ${SILENCE_MS - 1000};
SELECT set_config('synchronous_commit', 'on', false)
WHERE current_setting('synchronous_commit') = 'off';
`;

/** No count or position comes near 2^53. */
const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);

/** Its `end` event says that it is lost. The caller must limit how long it waits for an answer. */
export async function openConnection(options: ConnectionOptions): Promise<pg.Client> {
  const client = new pg.Client(clientConfig(options));
  await client.connect();
  try {
    await prepare(client, options, "");
  } catch (error) {
    await client.end();
    throw error;
  }
  return client;
}

/** `settings` are statements that each of its connections runs first. */
export function createPool(options: ConnectionOptions, max: number, settings = ""): pg.Pool {
  const pool = new pg.Pool({
    ...clientConfig(options),
    max,
    min: 1,
    idleTimeoutMillis: 60_000,
    // eslint-disable-next-line @typescript-eslint/no-misused-promises -- the pool awaits it
    onConnect: (client) => prepare(client, options, settings),
  });
  return pool.on("error", ignore);
}

/** Says which database a URL names, without its credentials. */
export function describeDatabase(options: ConnectionOptions): string {
  const { host, port, database } = new pg.Client(clientConfig(options));
  return `${host}:${port}/${database}`;
}

function clientConfig({ url }: ConnectionOptions): pg.ClientConfig {
  // The URL is not repeated, since it may hold a password.
  if (!/^postgres(ql)?:\/\//.test(url) || !URL.canParse(url.replace("@/", "@host/"))) {
    throw new Error(
      "The store's URL must look like postgres://user:password@host:5432/database. " +
        "Percent-encode any / ? # or @ in the password.",
    );
  }
  return {
    connectionString: url,
    fallback_application_name: "dormer",
    connectionTimeoutMillis: SILENCE_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    types,
  };
}

async function prepare(
  client: pg.ClientBase,
  { name }: ConnectionOptions,
  settings: string,
): Promise<void> {
  client.on("error", ignore);
  const naming = name === undefined ? "" : `SET application_name = ${pg.escapeLiteral(name)};`;
  const query = { text: SETTINGS + naming + settings, query_timeout: SILENCE_MS };
  await client.query(query);
}

/** A lost connection also fails its calls, which is where it is dealt with. */
function ignore(): void {}

const statementNames = new Map<string, string>();

/** A connection prepares a statement that has a name only once. */
export function statementName(text: string): string {
  let name = statementNames.get(text);
  if (!name) statementNames.set(text, (name = `dormer${statementNames.size}`));
  return name;
}
