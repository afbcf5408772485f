import { shuttingDown } from "../../engine/refusal.js";
import { HttpError } from "../problem.js";
import type { HttpServices } from "../services.js";
import { route } from "./route.js";

const PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8";

export type MonitoredParts = Pick<HttpServices, "engine" | "streams">;

export interface Monitor {
  canCommit(): Promise<boolean>;
  /** In Prometheus's text format. */
  metrics(parts: MonitoredParts): Promise<string>;
}

export const operationRoutes = [
  route({
    method: "GET",
    path: "/health",
    access: "public",
    summary: "Answers 200 if the server is ready and can commit, and else 503",
    async handle({ monitor, engine }) {
      if (engine.branches.isClosing) throw shuttingDown();
      if (await monitor.canCommit()) return { status: "ok" };
      const message = "The store cannot commit. The server's log has the cause.";
      throw new HttpError(503, "Unavailable", message);
    },
  }),
  route({
    method: "GET",
    path: "/metrics",
    access: "operator",
    summary: "Read the metrics, in Prometheus's text format",
    async handle({ monitor, engine, streams, outgoing }) {
      const text = await monitor.metrics({ engine, streams });
      outgoing.writeHead(200, { "content-type": PROMETHEUS_TEXT }).end(text);
    },
  }),
];
