import { rm } from "node:fs/promises";
import path from "node:path";
import type { SqlHost, SqlHosts, SqlLimits } from "../protocol/sql.js";

export function cachedIn(
  cacheFolder: string,
  start: (options: { cacheFolder: string; limits: SqlLimits }) => SqlHost,
): SqlHosts {
  return {
    start: (limits) => start({ cacheFolder, limits }),
    removeCache: (group) => rm(path.join(cacheFolder, group), { recursive: true, force: true }),
  };
}
