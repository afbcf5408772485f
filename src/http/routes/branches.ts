import { sendHistory } from "../history.js";
import * as schemas from "../schemas.js";
import { AGENT, BRANCH, CONVERSATION, SESSION, route } from "./route.js";

export const branchRoutes = [
  route({
    method: "GET",
    path: `${SESSION}/branches`,
    access: "owner",
    summary: "List a session's branches",
    handle: ({ engine, address }) => engine.branching.list(address),
  }),
  route({
    method: "POST",
    path: `${AGENT}${SESSION}/branches`,
    access: "owner",
    summary: "Create an empty branch",
    status: 201,
    body: schemas.createBranch,
    handle: ({ engine, address, body }) => engine.branching.create(address, body),
  }),
  route({
    method: "GET",
    path: BRANCH,
    access: "owner",
    summary: "Read a branch",
    handle: ({ engine, address }) => engine.branching.get(address),
  }),
  route({
    method: "PATCH",
    path: BRANCH,
    access: "owner",
    summary: "Change a branch's details",
    body: schemas.updateBranch,
    handle: ({ engine, address, body }) => engine.branching.update(address, body),
  }),
  route({
    method: "DELETE",
    path: BRANCH,
    access: "owner",
    summary: "Delete a branch",
    status: 204,
    query: schemas.deleteBranch,
    handle: ({ engine, address, query }) => engine.branching.delete(address, query.recursive),
  }),
  route({
    method: "POST",
    path: `${CONVERSATION}/fork`,
    access: "owner",
    summary: "Fork a branch at a message",
    status: 201,
    body: schemas.forkBranch,
    handle: ({ engine, address, body }) => engine.branching.fork(address, body),
  }),
  route({
    method: "GET",
    path: `${BRANCH}/siblings`,
    access: "owner",
    summary: "List the branches that part at the same message",
    handle: ({ engine, address }) => engine.branching.siblings(address),
  }),
  route({
    method: "GET",
    path: `${BRANCH}/events`,
    access: "owner",
    summary: "Read a branch's events",
    query: schemas.eventRange,
    handle: async ({ engine, address, query, outgoing }) =>
      sendHistory(outgoing, address, await engine.conversations.events(address, query)),
  }),
];
