export type { SqlHostOptions } from "./cubbies.js";
export { localSqlHost } from "./local.js";
export { startSqlHostProcess } from "./process.js";
