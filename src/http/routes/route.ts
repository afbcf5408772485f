/** What a route is. Each states who may use it; the engine checks who owns a session. */
import type { IncomingMessage, ServerResponse } from "node:http";
import type { z } from "zod";
import type { Address } from "../../engine/conversations.js";
import type { HttpServices } from "../services.js";

/**
 * `anyone` has any valid credentials, and a `user` any but a deploy key. An `owner` is the user of
 * the session in the path. A `deployer` has a key of either scope. A full key passes everywhere.
 */
export type Access = "public" | "anyone" | "user" | "owner" | "deployer" | "operator";

export const SESSION = "/sessions/:sessionId";
export const BRANCH = `${SESSION}/branches/:branchId`;
export const AGENT = "/agents/:agentId";
export const CONVERSATION = `${AGENT}${BRANCH}`;

export interface RouteRequest<Query = unknown, Body = unknown> extends HttpServices {
  /** The caller and the ids in the path. One that the path lacks is empty. */
  address: Address;
  /** The path's `:id` or `:token`. */
  id: string;
  query: Query;
  body: Body;
  incoming: IncomingMessage;
  outgoing: ServerResponse;
}

export interface Route<Query = unknown, Body = unknown> {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  access: Access;
  summary: string;
  /** Of a success. 200 by default. */
  status?: number;
  query?: z.ZodType<Query>;
  /** The JSON body. A route without one may read the request itself. */
  body?: z.ZodType<Body>;
  /** Its result is sent as JSON, unless it has written the response itself. */
  handle(request: RouteRequest<Query, Body>): unknown;
}

export function route<Query, Body>(definition: Route<Query, Body>): Route {
  return definition;
}
