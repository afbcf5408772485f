/** The route table. Each route states who may use it; the engine checks who owns a session. */
import type { IncomingMessage, ServerResponse } from "node:http";
import type { z } from "zod";
import type { Address } from "../engine/conversations.js";
import type { Engine } from "../engine/engine.js";
import type { Principal } from "../engine/principal.js";
import { type Answer, type Command, declareTools, interrupt, respond, submit } from "./commands.js";
import { sendHistory } from "./history.js";
import type { LiveStreams } from "./live-streams.js";
import { HttpError } from "./problem.js";
import * as schemas from "./schemas.js";
import { openEventStream } from "./sse.js";

/** `owner` is the user of the session in the path, or an operator. */
export type Access = "public" | "user" | "owner" | "operator";

export interface RouteRequest extends Address {
  engine: Engine;
  streams: LiveStreams;
  /** The last id in the path, where it is none of the address's. */
  id: string;
  incoming: IncomingMessage;
  outgoing: ServerResponse;
  query: <Value>(schema: z.ZodType<Value>) => Value;
  body: <Value>(schema: z.ZodType<Value>) => Promise<Value>;
  json: () => Promise<unknown>;
}

/** `json` is a body that is already serialised. No answer means that the route has sent its own. */
export type RouteAnswer = (Answer & { json?: string }) | undefined;

export interface Route {
  method: "GET" | "POST" | "PATCH" | "DELETE";
  path: string;
  access: Access;
  handle: (request: RouteRequest) => Promise<RouteAnswer>;
}

const S = "/sessions/:sessionId";
const B = `${S}/branches/:branchId`;
const R = `/agents/:agentId${B}`;

function route(
  method: Route["method"],
  path: string,
  access: Access,
  handle: Route["handle"],
): Route {
  return { method, path, access, handle };
}

function ok(read: (request: RouteRequest) => unknown, status = 200): Route["handle"] {
  return async (request) => ({ status, body: await read(request) });
}

function command(run: Command): Route["handle"] {
  return async (request) => run(request.engine.conversations, request, await request.json());
}

export const ROUTES: Route[] = [
  route(
    "GET",
    "/health",
    "public",
    ok(() => ({ status: "ok" })),
  ),

  route(
    "GET",
    "/agents",
    "user",
    ok(({ engine }) => engine.agents()),
  ),
  route(
    "GET",
    "/agents/:agentId",
    "user",
    ok(({ engine, agentId }) => engine.agent(agentId)),
  ),

  route("POST", "/sessions", "user", async ({ engine, principal, body }) => ({
    status: 201,
    body: await engine.sessions.create(principal, await body(schemas.createSession)),
  })),
  route(
    "GET",
    "/sessions",
    "user",
    ok(({ engine, principal, query }) =>
      engine.sessions.search(principal, query(schemas.listSessions)),
    ),
  ),
  route(
    "POST",
    "/sessions/search",
    "user",
    ok(async ({ engine, principal, body }) =>
      engine.sessions.search(principal, await body(schemas.searchSessions)),
    ),
  ),
  route(
    "GET",
    S,
    "owner",
    ok(({ engine, principal, sessionId }) => engine.sessions.get(principal, sessionId)),
  ),
  route(
    "PATCH",
    S,
    "owner",
    ok(async ({ engine, principal, sessionId, body }) =>
      engine.sessions.update(principal, sessionId, (await body(schemas.updateSession)).metadata),
    ),
  ),
  route(
    "DELETE",
    S,
    "owner",
    ok(({ engine, principal, sessionId }) => engine.sessions.delete(principal, sessionId), 204),
  ),

  route(
    "GET",
    `${S}/branches`,
    "owner",
    ok(({ engine, principal, sessionId }) => engine.sessions.listBranches(principal, sessionId)),
  ),
  route(
    "GET",
    B,
    "owner",
    ok(({ engine, principal, sessionId, branchId }) =>
      engine.sessions.getBranch(principal, sessionId, branchId),
    ),
  ),
  route("GET", `${B}/events`, "owner", async (request) => {
    const pages = await request.engine.conversations.events(
      request,
      request.query(schemas.eventRange),
    );
    await sendHistory(request.outgoing, request, pages);
    return undefined;
  }),

  route("POST", `${R}/inputs`, "owner", command(submit)),
  route("POST", `${R}/interrupt`, "owner", command(interrupt)),
  route("POST", `${R}/responses`, "owner", command(respond)),
  route("POST", `${R}/responders`, "owner", command(declareTools)),
  route("GET", `${R}/state`, "owner", async (request) => ({
    status: 200,
    json: await request.engine.conversations.sharedState(request),
  })),
  route(
    "GET",
    `${R}/runs`,
    "owner",
    ok((request) => request.engine.conversations.runs(request)),
  ),
  route(
    "GET",
    `${R}/runs/active`,
    "owner",
    ok((request) => request.engine.conversations.activeRun(request)),
  ),
  route(
    "GET",
    `${R}/runs/:id`,
    "owner",
    ok((request) => request.engine.conversations.run(request, request.id)),
  ),
  route("GET", `${R}/events/live`, "owner", async (request) => {
    await openEventStream(request);
    return undefined;
  }),
  // Upgrades never get here. Browsers hide why one was refused, so clients ask this route.
  route("GET", `${R}/ws`, "owner", async (request) => {
    await request.engine.conversations.prepare(request, request.query(schemas.streamQuery));
    throw new HttpError(400, "UPGRADE_REQUIRED", "This route takes only WebSocket connections.");
  }),

  route(
    "GET",
    "/requests",
    "operator",
    ok(({ engine, query }) => engine.listReviews(query(schemas.listRequests))),
  ),
  route(
    "POST",
    "/requests/:id/decision",
    "operator",
    ok(async ({ engine, principal, id, body }) =>
      engine.decideReview(principal, id, await body(schemas.reviewDecision)),
    ),
  ),
];

/** For the routes that need no credentials. It owns nothing. */
export const ANONYMOUS: Principal = {
  caller: { kind: "user", id: "", claims: {} },
  isOperator: false,
};
