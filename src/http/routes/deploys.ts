import { z } from "zod";
import { readBytes } from "../body.js";
import * as schemas from "../schemas.js";
import { AGENT, route } from "./route.js";

const MAX_ARCHIVE_BYTES = 64 * 2 ** 20;
const MAX_WAIT_SECONDS = 50;

const version = z.string().regex(/^[\w.+-]{1,64}$/, 'may have up to 64 letters, digits and "_.+-"');

export const deployRoutes = [
  route({
    method: "POST",
    path: "/deployments",
    access: "deployer",
    summary: "Deploy a tar.gz of an agent, built or as source",
    status: 201,
    query: z.object({ version: version.optional() }),
    async handle({ deployArchive, query, incoming, outgoing }) {
      const { agent, isNew } = await deployArchive(
        await readBytes(incoming, MAX_ARCHIVE_BYTES),
        query.version,
      );
      if (isNew) return agent;
      return outgoing
        .writeHead(200, { "content-type": "application/json" })
        .end(JSON.stringify(agent));
    },
  }),
  route({
    method: "GET",
    path: `${AGENT}/versions`,
    access: "deployer",
    summary: "List an agent's versions, oldest first",
    handle: ({ engine, address }) => engine.releases.versions(address.agentId),
  }),
  route({
    method: "POST",
    path: `${AGENT}/rollback`,
    access: "deployer",
    summary: "Make an earlier version current",
    body: z.object({ version: z.string().optional() }),
    handle: ({ engine, address, body }) => engine.releases.rollback(address.agentId, body.version),
  }),
  route({
    method: "DELETE",
    path: AGENT,
    access: "operator",
    summary: "Delete an agent's code and config. Its conversations stay",
    status: 204,
    handle: ({ engine, address }) => engine.remove(address.agentId),
  }),
  route({
    method: "GET",
    path: "/logs",
    access: "operator",
    summary: "Read the latest log lines, or wait for new ones",
    query: z.object({
      agentId: schemas.id.optional(),
      sessionId: schemas.id.optional(),
      after: schemas.countInQuery.optional(),
      limit: schemas.countInQuery.pipe(z.number().max(10_000)).default(100),
      wait: schemas.countInQuery.pipe(z.number().max(MAX_WAIT_SECONDS)).default(0),
    }),
    handle: ({ logs, query }) => logs.read(query),
  }),
];
