/** `dormer/operator`: the client, with the methods that dashboards and scripts need and pages do not. */
export { OperatorClient, type LogQuery } from "./operator-client.js";
export type { UsageQuery } from "./usage.js";
