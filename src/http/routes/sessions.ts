import * as schemas from "../schemas.js";
import { SESSION, route } from "./route.js";

export const sessionRoutes = [
  route({
    method: "POST",
    path: "/sessions",
    access: "user",
    summary: "Create a session",
    status: 201,
    body: schemas.createSession,
    handle: ({ engine, address, body }) => engine.sessions.create(address.principal, body),
  }),
  route({
    method: "GET",
    path: "/sessions",
    access: "user",
    summary: "List the caller's sessions",
    query: schemas.listSessions,
    handle: ({ engine, address, query }) => engine.sessions.search(address.principal, query),
  }),
  route({
    method: "POST",
    path: "/sessions/search",
    access: "user",
    summary: "Find the caller's sessions by their metadata",
    body: schemas.searchSessions,
    handle: ({ engine, address, body }) => engine.sessions.search(address.principal, body),
  }),
  route({
    method: "GET",
    path: SESSION,
    access: "owner",
    summary: "Read a session",
    handle: ({ engine, address }) => engine.sessions.get(address.principal, address.sessionId),
  }),
  route({
    method: "PATCH",
    path: SESSION,
    access: "owner",
    summary: "Change a session's metadata",
    body: schemas.updateSession,
    handle: ({ engine, address, body }) =>
      engine.sessions.update(address.principal, address.sessionId, body.metadata),
  }),
  route({
    method: "DELETE",
    path: SESSION,
    access: "owner",
    summary: "Delete a session with all that it holds",
    status: 204,
    handle: ({ engine, address }) => engine.sessions.delete(address.principal, address.sessionId),
  }),
];
