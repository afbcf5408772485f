// A PostgreSQL with its default settings, on loopback, from the `initdb` and `postgres` on PATH.
import fs from "node:fs";
import path from "node:path";
import { HOST, freePorts, launch } from "./system.mjs";

const NOBODY = "65534";
const PROGRAMS = ["initdb", "postgres", "pg_isready"];

export const hasPostgres = PROGRAMS.every((name) =>
  process.env.PATH.split(path.delimiter).some((folder) => fs.existsSync(path.join(folder, name))),
);

/**
 * PostgreSQL must not run as root. An ordinary user only seems to be root in the namespace of
 * `offline.sh`, where no other user exists, so a namespace inside it gives them another name.
 */
function unprivileged(folder) {
  if (process.getuid() !== 0) return ["env"];
  const hasOneUser = /^\s*0\s+\d+\s+1\s*$/.test(fs.readFileSync("/proc/self/uid_map", "utf8"));
  if (hasOneUser) return ["unshare", `--map-user=${NOBODY}`, `--map-group=${NOBODY}`];
  fs.chownSync(folder, Number(NOBODY), Number(NOBODY));
  return ["setpriv", `--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups"];
}

/** Keeps its data in `folder`, and finds it there when it is started again. */
export async function startPostgres(folder, log) {
  const isNew = !fs.existsSync(folder);
  if (isNew) fs.mkdirSync(folder, { mode: 0o700 });
  const [wrapper, ...wrapperArgs] = unprivileged(folder);
  const run = (...command) => launch(wrapper, [...wrapperArgs, ...command], { cwd: folder, log });
  if (isNew) await run("initdb", "-D", folder, "-U", "dormer", "-E", "UTF8", "-A", "trust").exited;

  const [port] = await freePorts(1);
  const server = run("postgres", "-D", folder, "-h", HOST, "-p", port, "-k", "");
  const url = `postgres://dormer@${HOST}:${port}/postgres`;
  await server.until(async () => (await run("pg_isready", "-q", "-d", url).exited) === 0);
  return { url, pid: server.pid, stop: () => server.stop() };
}
