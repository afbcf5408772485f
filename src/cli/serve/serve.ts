/** `dormer serve`: runs a server with auth until it is told to stop, logging a JSON object a line. */
import { pino } from "pino";
import type { Environment } from "../../protocol/providers.js";
import { checkBubblewrap } from "../../server/machine.js";
import { type LogLine, type ServerOptions, startServer } from "../../server/index.js";
import { signalToStop } from "../signals.js";
import type { ServeOptions } from "./options.js";

type Limits = NonNullable<ServerOptions["limits"]>;

const logger = pino(
  {
    level: "debug",
    base: undefined,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  },
  process.stdout,
);

export async function runServe(
  folders: string[],
  options: ServeOptions,
  env: () => Environment,
): Promise<void> {
  const bundler = folders.length > 0 ? await import("esbuild") : undefined;
  const { data, host, port, store, replica } = options;
  const { DORMER_ADMIN_KEY: adminKey, DORMER_SECRET: secret } = env();
  const server = await startServer({
    ...{ data, host, port, store, replica, secret, env, onLog },
    agents: folders,
    sandboxFolders: options.sandboxFolders,
    auth: { adminKey, cors: options.cors, oidc: oidcOf(options) },
    limits: limitsOf(options),
  }).catch((error: NodeJS.ErrnoException) => {
    throw explain(error, options);
  });

  const stopping = signalToStop();
  // Its process holds 20 MB, and starts again if it is needed.
  await bundler?.stop();
  const { detail, remedy } = checkBubblewrap();
  if (remedy) logger.warn(`${detail} ${remedy}`);
  logger.info({ url: server.url }, `Dormer is ready at ${server.url}`);

  logger.info({ signal: await stopping }, "Stopping. Open turns resume at the next start.");
  await server.close();
  logger.info("Stopped.");
}

function onLog({ level, text, ...where }: LogLine): void {
  logger[level](where, "%s", text);
}

function oidcOf(options: ServeOptions): NonNullable<ServerOptions["auth"]>["oidc"] {
  const { oidcIssuer: issuer, oidcAudience: audience, oidcRolesClaim: rolesClaim } = options;
  if (issuer && audience) return { issuer, audience, rolesClaim: rolesClaim || undefined };
  if (issuer) {
    throw new Error(
      "--oidc-issuer needs --oidc-audience, or tokens made for any other application would pass.",
    );
  }
  if (audience || rolesClaim) throw new Error("The other --oidc options need --oidc-issuer.");
  return undefined;
}

function limitsOf(options: ServeOptions): Limits {
  const limits: Record<keyof Limits, number | undefined> = {
    requestsPerSecond: options.rateLimit,
    streamsPerUser: options.maxStreamsPerUser,
    streams: options.maxStreams,
    connections: options.maxConnections,
    incomingBytesPerUser: options.maxIncomingBytesPerUser,
    incomingBytes: options.maxIncomingBytes,
    outgoingBytesPerUser: options.maxOutgoingBytesPerUser,
    outgoingBytes: options.maxOutgoingBytes,
  };
  return Object.fromEntries(Object.entries(limits).filter(([, value]) => value !== undefined));
}

function explain(error: NodeJS.ErrnoException, { host, port, data }: ServeOptions): Error {
  if (error.code === "EADDRINUSE") {
    return new Error(`Port ${port} is in use. Stop what uses it, or choose another with --port.`);
  }
  if (error.syscall === "listen" || error.syscall === "getaddrinfo") {
    return new Error(`Cannot listen on ${host}:${port} (${error.code}). Check --host and --port.`);
  }
  if (error.path !== undefined) {
    return new Error(
      `The data folder ${data} cannot be used (${error.message}). Name another with --data.`,
    );
  }
  return error;
}
