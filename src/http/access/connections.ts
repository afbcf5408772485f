/** Bounds the server's sockets. When they run out, one that the server is waiting for makes way. */
import { existsSync, readFileSync } from "node:fs";
import type { Server, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { HttpError, refuseSocket, toProblem } from "../problem.js";

const PROCESS_LIMITS = "/proc/self/limits";
/** For the database, executors, and calls to models and other services. */
const SPARE_FILES = 1000;

/** As many of `wanted` as the process's limit on open files allows, where that is known. */
export function affordableConnections(wanted: number): number {
  const limits = existsSync(PROCESS_LIMITS) ? readFileSync(PROCESS_LIMITS, "utf8") : "";
  const files = Number(/^Max open files +(\d+)/m.exec(limits)?.[1] ?? Infinity);
  return Math.min(wanted, files - Math.min(SPARE_FILES, Math.ceil(files / 4)));
}

export function limitConnections(server: Server, limit: number): void {
  const open = new Set<Duplex>();
  /** Those with no whole request in hand, longest waiting first. */
  const idle = new Set<Duplex>();
  const forget = (socket: Duplex): void => {
    open.delete(socket);
    idle.delete(socket);
  };

  server.on("connection", (socket: Duplex) => {
    if (open.size >= limit) {
      const [oldest] = idle;
      if (!oldest) return turnAway(socket, limit);
      forget(oldest);
      oldest.destroy();
    }
    open.add(socket);
    idle.add(socket);
    socket.once("close", () => forget(socket));
  });
  server.prependListener("upgrade", (_request, socket) => idle.delete(socket));
  server.prependListener("request", (request, response) => {
    const { socket, headers } = request;
    idle.delete(socket);
    if (headers["transfer-encoding"] || Number(headers["content-length"]) > 0) {
      // A body that never comes must not hold a place either.
      idle.add(socket);
      request.on("end", () => response.writableEnded || idle.delete(socket));
    }
    response.on("finish", () => open.has(socket) && idle.add(socket));
  });
}

/** Calls back once the response is over, also if that has happened already. */
export function whenClosed(response: ServerResponse, callback: () => void): void {
  const { socket } = response.req;
  if (socket.destroyed || response.closed) return callback();
  // One that waits behind another on its socket is never told that the socket has closed.
  (response.socket ? response : socket).once("close", callback);
}

function turnAway(socket: Duplex, limit: number): void {
  const message = `The server has ${limit} connections in use. Try again later.`;
  refuseSocket(
    socket,
    toProblem(new HttpError(503, "Unavailable", message), () => {}),
  );
}
