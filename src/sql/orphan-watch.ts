/** A thread of the SQL host. It ends a host that is stuck in a query after its server has died. */
import { workerData } from "node:worker_threads";

const CHECK_MS = 1000;
/** Long enough for a host that is not stuck to close its files. */
const GRACE_MS = 2000;

const serverId = workerData as number;

setInterval(() => {
  if (process.ppid !== serverId) setTimeout(() => process.kill(process.pid, "SIGKILL"), GRACE_MS);
}, CHECK_MS);
