/** Makes the HTTP server over an engine, with its credentials and quotas. */
import { errorText } from "../engine/agents/instance.js";
import { developmentAccess } from "../http/access/development.js";
import { productionAccess } from "../http/access/production.js";
import { DEFAULT_SERVER_LIMITS, Quotas } from "../http/access/quotas.js";
import { HttpServer } from "../http/http-server.js";
import type { HttpServices } from "../http/services.js";
import { describeError } from "../protocol/errors.js";
import { deployArchive } from "./agents.js";
import type { Log, ServerOptions } from "./options.js";

export function createHttpServer(
  { auth, limits }: ServerOptions,
  services: Pick<HttpServices, "engine" | "credentials" | "logs" | "monitor">,
  log: Log,
): HttpServer {
  const { engine, credentials } = services;
  return new HttpServer({
    ...services,
    access: auth ? productionAccess(credentials, auth.cors ?? []) : developmentAccess,
    quotas: new Quotas({ ...DEFAULT_SERVER_LIMITS, ...limits }),
    deployArchive: (archive, version) => deployArchive(engine, archive, version),
    report: (error) => log({ level: "error", text: errorText(describeError(error)) }),
  });
}
