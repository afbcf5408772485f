import { z } from "zod";
import { type Command, declareTools, interrupt, respond, submit } from "../commands.js";
import { HttpError } from "../problem.js";
import * as schemas from "../schemas.js";
import { openEventStream } from "../sse.js";
import { CONVERSATION, type Route, route } from "./route.js";

/** A command checks its own body, because a WebSocket frame can carry it too. */
function run(command: Command): Route["handle"] {
  return async ({ engine, address, body }) =>
    (await command(engine.conversations, address, body)).body;
}

export const conversationRoutes = [
  route({
    method: "POST",
    path: `${CONVERSATION}/inputs`,
    access: "owner",
    summary: "Send text or an event",
    body: z.unknown(),
    status: 202,
    handle: run(submit),
  }),
  route({
    method: "POST",
    path: `${CONVERSATION}/interrupt`,
    access: "owner",
    summary: "Stop a run",
    body: z.unknown(),
    status: 202,
    handle: run(interrupt),
  }),
  route({
    method: "POST",
    path: `${CONVERSATION}/responses`,
    access: "owner",
    summary: "Answer a request",
    body: z.unknown(),
    handle: run(respond),
  }),
  route({
    method: "POST",
    path: `${CONVERSATION}/responders`,
    access: "owner",
    summary: "Declare a connected client's tools",
    body: z.unknown(),
    status: 202,
    handle: run(declareTools),
  }),
  route({
    method: "GET",
    path: `${CONVERSATION}/state`,
    access: "owner",
    summary: "Read the state's shared keys",
    async handle({ engine, address, outgoing }) {
      const json = await engine.conversations.sharedState(address);
      outgoing.setHeader("content-type", "application/json").end(json);
    },
  }),
  route({
    method: "GET",
    path: `${CONVERSATION}/runs`,
    access: "owner",
    summary: "List the runs",
    handle: ({ engine, address }) => engine.conversations.runs(address),
  }),
  route({
    method: "GET",
    path: `${CONVERSATION}/runs/active`,
    access: "owner",
    summary: "Read the active run, or null",
    handle: ({ engine, address }) => engine.conversations.activeRun(address),
  }),
  route({
    method: "GET",
    path: `${CONVERSATION}/runs/:id`,
    access: "owner",
    summary: "Read a run",
    handle: ({ engine, address, id }) => engine.conversations.run(address, id),
  }),
  route({
    method: "GET",
    path: `${CONVERSATION}/events/live`,
    access: "owner",
    summary: "Follow the events, as server-sent events",
    query: schemas.streamQuery,
    handle: openEventStream,
  }),
  route({
    method: "GET",
    path: `${CONVERSATION}/ws`,
    access: "owner",
    summary: "Follow the events and send inputs, over a WebSocket",
    status: 101,
    query: schemas.streamQuery,
    async handle({ engine, address, query }) {
      // Upgrades never get here. Browsers hide why one was refused, so clients ask this route.
      await engine.conversations.prepare(address, query);
      throw new HttpError(400, "UPGRADE_REQUIRED", "This route takes only WebSocket connections.");
    },
  }),
];
