/** What lies behind a conversation's events. It is private to the agent, so only operators see it. */
import { z } from "zod";
import type { CubbySummary, QueryResult } from "../../protocol/inspection.js";
import { rowsOf } from "../../protocol/sql.js";
import { HttpError } from "../problem.js";
import * as schemas from "../schemas.js";
import { AGENT, CONVERSATION, route } from "./route.js";

const MAX_TURNS = 200;

/** What SQLite says of a statement or a migration is for the operator, and no fault of the server. */
function blameSql(error: Error): never {
  const isOfSql = error.name === "SqlError" || error.name === "MigrationError";
  throw isOfSql ? new HttpError(400, error.name, error.message) : error;
}

export const inspectionRoutes = [
  route({
    method: "GET",
    path: `${CONVERSATION}/state/whole`,
    access: "operator",
    summary: "Read the whole state as of an event, with its turn's patches",
    query: z.object({ at: schemas.countInQuery.optional() }),
    handle: ({ engine, address, query }) => engine.conversations.stateAt(address, query.at),
  }),
  route({
    method: "GET",
    path: `${CONVERSATION}/turns`,
    access: "operator",
    summary: "List turns with their effects and durations, newest first",
    query: z.object({
      before: schemas.countInQuery.pipe(z.number().min(1)).optional(),
      limit: schemas.countInQuery.pipe(z.number().min(1).max(MAX_TURNS)).default(20),
    }),
    handle: ({ engine, address, query }) => engine.conversations.turns(address, query),
  }),
  route({
    method: "GET",
    path: `${AGENT}/cubbies`,
    access: "operator",
    summary: "List the cubbies that an agent declares",
    handle({ engine, address }): CubbySummary[] {
      const { manifest } = engine.services.deployments.require(address.agentId);
      return manifest.cubbies.map(({ alias, scope }) => ({ alias, scope }));
    },
  }),
  route({
    method: "POST",
    path: `${CONVERSATION}/cubbies/:id/query`,
    access: "operator",
    summary: "Run a statement that only reads, on a cubby as this conversation sees it",
    body: z.object({ sql: z.string().trim().min(1) }),
    async handle({ engine, address, id, body }): Promise<QueryResult> {
      return { rows: rowsOf(await engine.conversations.query(address, id, body).catch(blameSql)) };
    },
  }),
];
