import * as schemas from "../schemas.js";
import { AGENT, SESSION, route } from "./route.js";

export const agentRoutes = [
  route({
    method: "GET",
    path: "/agents",
    access: "anyone",
    summary: "List the agents",
    handle: ({ engine }) => engine.agents(),
  }),
  route({
    method: "GET",
    path: `${AGENT}/config`,
    access: "operator",
    summary: "Read an agent's config",
    handle: ({ engine, address }) =>
      engine.configuration.read({ ...address, sessionId: undefined }),
  }),
  route({
    method: "PATCH",
    path: `${AGENT}/config`,
    access: "operator",
    summary: "Change an agent's config and secrets",
    body: schemas.configPatch,
    handle: ({ engine, address, body }) =>
      engine.configuration.change({ ...address, sessionId: undefined }, body),
  }),
  route({
    method: "GET",
    path: `${AGENT}${SESSION}/config`,
    access: "owner",
    summary: "Read an agent's config in one session",
    handle: ({ engine, address }) => engine.configuration.read(address),
  }),
  route({
    method: "PATCH",
    path: `${AGENT}${SESSION}/config`,
    access: "owner",
    summary: "Change an agent's config in one session",
    body: schemas.configPatch,
    handle: ({ engine, address, body }) => engine.configuration.change(address, body),
  }),
];
