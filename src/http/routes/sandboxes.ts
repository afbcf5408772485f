import { z } from "zod";
import { MAX_HISTORY_PAGE } from "../../protocol/sandbox.js";
import { sendDownload } from "../download.js";
import { countInQuery } from "../schemas.js";
import { BRANCH, route } from "./route.js";

const SANDBOX = `${BRANCH}/sandboxes/:id`;
const version = countInQuery.optional();

export const sandboxRoutes = [
  route({
    method: "GET",
    path: `${BRANCH}/sandboxes`,
    access: "owner",
    summary: "List a branch's sandboxes",
    handle: ({ engine, address }) => engine.sandboxes.all(address),
  }),
  route({
    method: "GET",
    path: `${SANDBOX}/files`,
    access: "owner",
    summary: "List a folder of a sandbox",
    query: z.object({
      path: z.string().default(""),
      recursive: z.stringbool().optional(),
      version,
    }),
    handle: ({ engine, address, id, query }) =>
      engine.sandboxes.list({ ...address, name: id }, query.path, query),
  }),
  route({
    method: "GET",
    path: `${SANDBOX}/file`,
    access: "owner",
    summary: "Download a file of a sandbox",
    query: z.object({ path: z.string(), version }),
    async handle({ engine, address, id, query, outgoing }) {
      const sandbox = { ...address, name: id };
      sendDownload(outgoing, await engine.sandboxes.download(sandbox, query.path, query.version));
    },
  }),
  route({
    method: "GET",
    path: `${SANDBOX}/history`,
    access: "owner",
    summary: "List a sandbox's versions, newest first",
    query: z.object({
      limit: countInQuery.pipe(z.number().max(MAX_HISTORY_PAGE)).optional(),
      before: version,
    }),
    handle: ({ engine, address, id, query }) =>
      engine.sandboxes.history({ ...address, name: id }, query),
  }),
  route({
    method: "GET",
    path: `${SANDBOX}/diff`,
    access: "owner",
    summary: "List the paths that differ between two versions of a sandbox",
    query: z.object({ from: countInQuery, to: version }),
    handle: ({ engine, address, id, query }) =>
      engine.sandboxes.diff({ ...address, name: id }, query.from, query.to),
  }),
];
