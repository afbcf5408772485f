/** Serves the route table and WebSockets over an engine. */
import { once } from "node:events";
import { type IncomingMessage, type Server, type ServerResponse, createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { type HttpBindings, getRequestListener } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { type Context, Hono } from "hono";
import { ANONYMOUS } from "../engine/principal.js";
import { limitConnections } from "./access/connections.js";
import { requireAccess } from "./access/policy.js";
import { meterAnswer, meterBody, readJson, validate } from "./body.js";
import { LiveStreams } from "./live-streams.js";
import { HttpError, toProblem } from "./problem.js";
import { ROUTES } from "./routes/index.js";
import type { Route } from "./routes/route.js";
import * as schemas from "./schemas.js";
import type { HttpServices } from "./services.js";
import { WebSockets } from "./websocket.js";

/** Longer than the usual load balancer's, so that it never reuses a connection we are closing. */
const KEEP_ALIVE_MS = 75_000;
const HEADERS_TIMEOUT_MS = 10_000;
const TIMEOUT_CHECK_MS = 2000;
const LAST_WORDS_MS = 200;
const BACKLOG = 4096;
const EXPOSED_HEADERS = "Retry-After, Content-Disposition, Accept-Ranges, Content-Range";

type HonoContext = Context<{ Bindings: HttpBindings }>;

export class HttpServer {
  readonly #services: HttpServices;
  readonly #server: Server;
  readonly #webSockets: WebSockets;

  constructor(services: Omit<HttpServices, "streams">) {
    this.#services = { ...services, streams: new LiveStreams() };
    this.#webSockets = new WebSockets(this.#services);

    const app = new Hono<{ Bindings: HttpBindings }>({ strict: false });
    for (const route of ROUTES) app.on(route.method, route.path, (c) => this.#serve(route, c));
    app.notFound(({ req, env }) => {
      const error = new HttpError(404, "NotFound", `There is no route ${req.method} ${req.path}.`);
      this.#refuse(env.outgoing, error);
      return RESPONSE_ALREADY_SENT;
    });
    const route = getRequestListener(app.fetch, { overrideGlobalObjects: false });

    const options = {
      keepAliveTimeout: KEEP_ALIVE_MS,
      headersTimeout: HEADERS_TIMEOUT_MS,
      connectionsCheckingInterval: TIMEOUT_CHECK_MS,
      shouldUpgradeCallback: asksForWebSocket,
    };
    this.#server = createServer(options, (request, response) => {
      if (this.#admit(request, response)) void route(request, response);
    });
    limitConnections(this.#server, services.quotas.limits.connections);
    this.#server.on("upgrade", (request, socket, head) => {
      void this.#webSockets.upgrade(request, socket, head);
    });
  }

  /** Resolves with the port. */
  async listen(port: number, host: string): Promise<number> {
    await once(this.#server.listen({ port, host, backlog: BACKLOG }), "listening");
    return (this.#server.address() as { port: number }).port;
  }

  /** For keys that were revoked through another node. */
  endRevokedStreams(): void {
    this.#services.streams.endWhere(({ expiresAt }) => expiresAt === 0);
  }

  /** Call it after the engine has closed, which ends the live streams. */
  async close(): Promise<void> {
    this.#services.streams.close();
    const closed = new Promise((resolve) => this.#server.close(resolve));
    await Promise.race([closed, sleep(LAST_WORDS_MS, undefined, { ref: false })]);
    this.#server.closeAllConnections();
    this.#webSockets.close();
    await closed;
  }

  /** Applies the origin rules and CORS. Returns whether the request goes on to a route. */
  #admit(request: IncomingMessage, response: ServerResponse): boolean {
    let takesCookies: boolean;
    try {
      takesCookies = this.#services.access.checkOrigin(request);
    } catch (error) {
      this.#refuse(response, error);
      return false;
    }
    const { origin } = request.headers;
    response.setHeader("x-content-type-options", "nosniff");
    response.setHeader("cache-control", "no-store");
    if (origin === undefined) return true;
    response.setHeader("access-control-allow-origin", origin);
    if (takesCookies) response.setHeader("access-control-allow-credentials", "true");
    response.setHeader("access-control-expose-headers", EXPOSED_HEADERS);
    response.setHeader("vary", "Origin");
    if (request.method !== "OPTIONS") return true;
    response.writeHead(204, {
      "access-control-allow-methods": "GET, POST, PUT, PATCH, DELETE",
      "access-control-allow-headers": request.headers["access-control-request-headers"] ?? "",
      "access-control-max-age": "600",
    });
    response.end();
    return false;
  }

  async #serve(route: Route, { req, env: { incoming, outgoing } }: HonoContext): Promise<Response> {
    const { access, quotas } = this.#services;
    try {
      const principal = route.access === "public" ? ANONYMOUS : await access.authenticate(incoming);
      requireAccess(route.access, principal);
      if (principal !== ANONYMOUS) quotas.countRequest(principal);
      meterBody(outgoing, quotas, principal);
      const ids = validate(schemas.pathIds, req.param(), "path");
      const { agentId = "", sessionId = "", branchId = "", token = "", id = token } = ids;
      const address = { principal, agentId, sessionId, branchId };
      const query = route.query && validate(route.query, req.query(), "query");
      const body = route.body && validate(route.body, await readJson(incoming), "body");
      const result = await route.handle({
        ...this.#services,
        address,
        id,
        query,
        body,
        incoming,
        outgoing,
      });
      if (!outgoing.headersSent) send(outgoing, route.status ?? 200, result);
      // A live stream has its own rule for slow readers.
      if (outgoing.writableEnded) meterAnswer(outgoing, quotas, principal);
    } catch (error) {
      this.#refuse(outgoing, error);
    }
    return RESPONSE_ALREADY_SENT;
  }

  #refuse(response: ServerResponse, error: unknown): void {
    const problem = toProblem(error, this.#services.report);
    if (response.headersSent) return void response.destroy();
    if (problem.status === 401) response.setHeader("www-authenticate", "Bearer");
    if (problem.status === 429 || problem.status === 503) response.setHeader("retry-after", "1");
    send(response, problem.status, problem);
  }
}

/** Java's client and `curl --http2` offer HTTP/2 on ordinary requests, which the routes must get. */
function asksForWebSocket({ headers }: IncomingMessage): boolean {
  return headers.upgrade?.toLowerCase() === "websocket";
}

function send(response: ServerResponse, status: number, body: unknown): void {
  response.statusCode = status;
  if (body !== undefined) response.setHeader("content-type", "application/json");
  response.end(JSON.stringify(body));
}
