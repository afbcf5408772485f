/** Makes the HTTP server over an engine, with its credentials and quotas. */
import { errorText } from "../engine/agents/instance.js";
import { developmentAccess } from "../http/access/development.js";
import type { Keys } from "../http/access/keys.js";
import { productionAccess } from "../http/access/production.js";
import { DEFAULT_SERVER_LIMITS, Quotas } from "../http/access/quotas.js";
import { Tokens } from "../http/access/tokens.js";
import { HttpServer } from "../http/http-server.js";
import type { HttpServices } from "../http/services.js";
import { describeError } from "../protocol/errors.js";
import { deployArchive } from "./agents.js";
import type { Log, ServerOptions } from "./options.js";

export function createHttpServer(
  { auth, limits }: ServerOptions,
  services: Pick<HttpServices, "engine" | "logs" | "monitor">,
  keys: Keys,
  log: Log,
): HttpServer {
  const { engine } = services;
  const { vault } = engine.services;
  const credentials = { keys, tokens: new Tokens(vault.keyFor("user-tokens"), auth?.oidc) };
  return new HttpServer({
    ...services,
    credentials,
    access: auth ? productionAccess(credentials, auth.cors ?? []) : developmentAccess,
    quotas: new Quotas({ ...DEFAULT_SERVER_LIMITS, ...limits }),
    deployArchive: (archive, version) => deployArchive(engine, archive, version),
    report: (error) => log({ level: "error", text: errorText(describeError(error)) }),
  });
}
