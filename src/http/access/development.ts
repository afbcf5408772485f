/** Access under `dormer dev`. */
import type { IncomingHttpHeaders } from "node:http";
import type { Principal } from "../../engine/principal.js";
import { HttpError } from "../problem.js";
import type { AccessPolicy } from "./policy.js";

const LOOPBACK = /^(localhost|[\w-]+\.localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?$/i;

const DEVELOPER: Principal = { caller: { kind: "user", id: "dev", claims: {} }, isOperator: true };

/**
 * No key is needed, so the server must be out of reach of other sites open in the same browser:
 * directly (`Origin`), and through a name that they point at this machine (`Host`).
 */
export const developmentAccess: AccessPolicy = {
  checkOrigin({ headers }) {
    const { host = "" } = headers;
    if (!LOOPBACK.test(host)) {
      const message = `The dev server answers only as localhost or 127.0.0.1, not as "${host}".`;
      throw new HttpError(403, "HostNotAllowed", message);
    }
    const page = sendingPage(headers);
    if (page !== undefined && !LOOPBACK.test(/^https?:\/\/([^/]*)/.exec(page)?.[1] ?? "")) {
      const message = `The dev server takes requests only from pages on localhost, not "${page}".`;
      throw new HttpError(403, "OriginNotAllowed", message);
    }
    return true;
  },
  authenticate: async () => DEVELOPER,
};

/** An image or a frame sends no `Origin`, yet its GET can create a session. Links are let in. */
function sendingPage(headers: IncomingHttpHeaders): string | undefined {
  const isEmbedded =
    headers["sec-fetch-site"] === "cross-site" && headers["sec-fetch-dest"] !== "document";
  return headers.origin ?? (isEmbedded ? (headers.referer ?? "null") : undefined);
}
