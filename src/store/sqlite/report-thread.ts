/** The thread that runs reports. See reports.ts. */
import { parentPort, workerData } from "node:worker_threads";
import { Database } from "./driver.js";
import { BUSY_TIMEOUT_MS } from "./open-database.js";
import { type ReportRequest, runReport } from "./reports.js";

parentPort!.on("message", (request: ReportRequest) => {
  // Open only for the report, so that the thread can be ended at any time in between.
  const database = new Database(workerData as string);
  let result: unknown;
  try {
    database.exec(`PRAGMA busy_timeout = ${BUSY_TIMEOUT_MS}; PRAGMA temp_store = MEMORY`);
    result = runReport(database, request);
  } finally {
    database.close();
  }
  parentPort!.postMessage(result);
});
