/** The console's files. Its own addresses are all in the fragment, so none can be an API route. */
import { readFile } from "node:fs/promises";
import type { IncomingMessage, ServerResponse } from "node:http";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { HttpError } from "../problem.js";
import { route } from "./route.js";

const FOLDER = new URL("../../../dist/console/", import.meta.url);

const TYPES = new Map([
  ["index.html", "text/html; charset=utf-8"],
  ["main.js", "text/javascript; charset=utf-8"],
  ["style.css", "text/css; charset=utf-8"],
  ["icon.svg", "image/svg+xml"],
]);

/** The page holds an operator's key and shows what users wrote, so it reaches only this server. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

type Encodings = Record<"gzip" | "identity", Buffer>;

/** Anyone may ask for them, so each is read and unzipped only once. */
const files = new Map<string, Promise<Encodings>>();

async function loadFile(name: string): Promise<Encodings> {
  const gzip = await readFile(new URL(`${name}.gz`, FOLDER)).catch(() => {
    files.delete(name);
    throw new HttpError(404, "NotFound", "The console has not been built. Run: npm run build");
  });
  return { gzip, identity: await promisify(gunzip)(gzip) };
}

async function sendFile(
  name: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const type = TYPES.get(name);
  if (!type) throw new HttpError(404, "NotFound", `The console has no file "${name}".`);
  if (!files.has(name)) files.set(name, loadFile(name));
  const encoding = /\bgzip\b/.test(request.headers["accept-encoding"] ?? "") ? "gzip" : "identity";
  const body = (await files.get(name)!)[encoding];
  response.writeHead(200, {
    "content-type": type,
    "content-encoding": encoding,
    "content-security-policy": POLICY,
    "cross-origin-opener-policy": "same-origin",
    "referrer-policy": "same-origin",
  });
  response.end(body);
}

export const consoleRoutes = [
  route({
    method: "GET",
    path: "/",
    access: "public",
    summary: "The console, a page for a browser",
    handle: ({ incoming, outgoing }) => sendFile("index.html", incoming, outgoing),
  }),
  route({
    method: "GET",
    path: "/console/:id",
    access: "public",
    summary: "A file of the console",
    handle: ({ id, incoming, outgoing }) => sendFile(id, incoming, outgoing),
  }),
];
