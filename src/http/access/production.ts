/** Access under `dormer serve`: every request needs an operator's key or a user's token. */
import type { IncomingMessage } from "node:http";
import { parse as parseCookies } from "hono/utils/cookie";
import { HttpError } from "../problem.js";
import type { Keys } from "./keys.js";
import type { AccessPolicy } from "./policy.js";
import type { Tokens } from "./tokens.js";

const COOKIE = "dormer_token";
const SUBPROTOCOL_PREFIX = "bearer.";

export interface Credentials {
  keys: Keys;
  tokens: Tokens;
}

/** `cors` lists the sites whose pages may call the server, besides its own. `*` is any. */
export function productionAccess({ keys, tokens }: Credentials, cors: string[]): AccessPolicy {
  const origins = cors.map(toOrigin);
  const isTrusted = ({ headers: { origin, host } }: IncomingMessage): boolean =>
    origin !== undefined &&
    (origins.includes(origin) || origin.replace(/^https?:\/\//, "") === host);

  const credentialOf = (request: IncomingMessage): string | undefined => {
    const {
      authorization,
      upgrade,
      cookie,
      "sec-websocket-protocol": protocols = "",
    } = request.headers;
    const bearer = /^Bearer +(\S+)$/i.exec(authorization ?? "")?.[1];
    if (bearer || upgrade?.toLowerCase() !== "websocket") return bearer;
    const offered = protocols
      .split(/, */)
      .find((protocol) => protocol.startsWith(SUBPROTOCOL_PREFIX));
    if (offered) return offered.slice(SUBPROTOCOL_PREFIX.length);
    // A browser sends cookies for any site that asks, so they count only from a page that we trust.
    return cookie && isTrusted(request) ? parseCookies(cookie, COOKIE)[COOKIE] : undefined;
  };

  return {
    checkOrigin(request) {
      const { origin } = request.headers;
      if (isTrusted(request)) return true;
      if (origin === undefined || origins.includes("*")) return false;
      const message = `Pages on "${origin}" may not call this server. Start it with: --cors ${origin}`;
      throw new HttpError(403, "OriginNotAllowed", message);
    },
    async authenticate(request) {
      const credential = credentialOf(request);
      if (!credential) {
        const message = "Send an operator's key or a user's token, as Authorization: Bearer.";
        throw new HttpError(401, "MissingCredentials", message);
      }
      return keys.find(credential) ?? tokens.verify(credential);
    },
  };
}

/** As a browser writes it: in lower case, without a default port or a slash at the end. */
function toOrigin(entry: string): string {
  if (entry === "*") return entry;
  const url = URL.canParse(entry) ? new URL(entry) : undefined;
  if (url?.host && !url.host.includes("*") && url.pathname.length <= 1) {
    return `${url.protocol}//${url.host}`;
  }
  throw new Error(`"${entry}" in the CORS list is not an origin, such as https://app.example.com.`);
}
