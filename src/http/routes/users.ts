import { pipeline } from "node:stream/promises";
import { route } from "./route.js";

export const userRoutes = [
  route({
    method: "GET",
    path: "/users/:id/export",
    access: "operator",
    summary: "Export all that is kept about a user, as lines of JSON",
    async handle({ engine, id, outgoing }) {
      outgoing.writeHead(200, { "content-type": "application/x-ndjson" });
      await pipeline(engine.users.export(id), outgoing).catch((error: NodeJS.ErrnoException) => {
        const hasReaderLeft = error.code === "ERR_STREAM_PREMATURE_CLOSE";
        if (!hasReaderLeft) throw error;
      });
    },
  }),
  route({
    method: "DELETE",
    path: "/users/:id",
    access: "operator",
    summary: "Erase all that is kept about a user, and end their streams",
    status: 204,
    async handle({ engine, streams, id }) {
      await engine.users.delete(id);
      streams.endWhere(({ caller }) => caller.kind === "user" && caller.id === id);
    },
  }),
];
