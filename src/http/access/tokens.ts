/** Users' tokens: JWTs that this server signed, or that a trusted OpenID Connect issuer did. */
import { type KeyObject, createHmac, createSecretKey, timingSafeEqual } from "node:crypto";
import { type JWTPayload, SignJWT, decodeJwt, errors } from "jose";
import { OPERATOR_ID_PREFIX, type Principal } from "../../engine/principal.js";
import { isRecord } from "../../protocol/json.js";
import type { IssuedToken } from "../../protocol/resources.js";
import { HttpError } from "../problem.js";
import { id } from "../schemas.js";
import { claimsForAgents } from "./claims.js";
import { Issuer, type OidcOptions } from "./issuer.js";

const OWN_ISSUER = "dormer";
/** Checking a signature costs more than a whole turn, so recent results are kept. */
const REMEMBERED_TOKENS = 20_000;
/** An issuer may withdraw a key, so its tokens are checked again this often. */
const REMEMBER_MS = 5 * 60_000;

export const userId = id.refine(
  (text) => !text.startsWith(OPERATOR_ID_PREFIX),
  `must not start with "${OPERATOR_ID_PREFIX}"`,
);

export interface TokenRequest {
  userId: string;
  expiresIn: number;
  roles?: string[];
  claims?: Record<string, unknown>;
}

export class Tokens {
  readonly #key: KeyObject;
  readonly #remembered = new Map<string, { principal: Principal; until: number }>();
  readonly #issuer: Issuer | undefined;

  constructor(key: Buffer, oidc: OidcOptions | undefined) {
    this.#key = createSecretKey(key);
    this.#issuer = oidc && new Issuer(oidc);
  }

  async issue({ userId, expiresIn, roles, claims }: TokenRequest): Promise<IssuedToken> {
    const expires = Math.ceil((Date.now() + expiresIn) / 1000);
    const token = await new SignJWT({ ...claims, roles })
      .setProtectedHeader({ alg: "HS256" })
      .setIssuer(OWN_ISSUER)
      .setSubject(userId)
      .setExpirationTime(expires)
      .sign(this.#key);
    return { token, expiresAt: new Date(expires * 1000).toISOString() };
  }

  async verify(token: string): Promise<Principal> {
    const remembered = this.#remembered.get(token);
    if (remembered && remembered.until > Date.now()) return remembered.principal;

    const principal = await this.#check(token).catch((error: unknown) => {
      throw refusalOf(error);
    });
    if (this.#remembered.size >= REMEMBERED_TOKENS) this.#remembered.clear();
    this.#remembered.set(token, {
      principal,
      until: Math.min(principal.expiresAt!, Date.now() + REMEMBER_MS),
    });
    return principal;
  }

  async #check(token: string): Promise<Principal> {
    const issuer = this.#issuer;
    if (issuer && decodeJwt(token).iss === issuer.url) {
      return principalOf(await issuer.verify(token), issuer.rolesClaim);
    }
    this.#requireOwnSignature(token);
    return principalOf(decodeJwt(token), "roles");
  }

  /**
   * Only `issue` has the key, and the signature covers the header, so nothing else needs checking.
   * `jose` would go through the thread pool, which slows each user's first request.
   */
  #requireOwnSignature(token: string): void {
    const signed = token.slice(0, token.lastIndexOf(".") + 1);
    const signature = createHmac("sha256", this.#key).update(signed.slice(0, -1));
    const expected = Buffer.from(signed + signature.digest("base64url"));
    const given = Buffer.from(token);
    if (given.length === expected.length && timingSafeEqual(given, expected)) return;
    throw new errors.JWSSignatureVerificationFailed("this server did not issue it");
  }
}

function principalOf(claims: JWTPayload, rolesClaim: string): Principal {
  const subject = userId.safeParse(claims.sub).data;
  if (subject === undefined) throw new errors.JWTInvalid('its "sub" is not a valid user id');
  if (claims.exp === undefined) throw new errors.JWTInvalid('it has no "exp"');
  const expiresAt = claims.exp * 1000;
  if (expiresAt <= Date.now()) throw new errors.JWTExpired("expired", claims);
  const nested = rolesClaim
    .split(".")
    .reduce<unknown>((value, key) => (isRecord(value) ? value[key] : undefined), claims);
  const roles = [claims[rolesClaim] ?? nested].flat().filter((role) => typeof role === "string");
  return {
    caller: { kind: "user", id: subject, claims: claimsForAgents(claims) },
    isOperator: false,
    roles,
    expiresAt,
  };
}

function refusalOf(error: unknown): unknown {
  if (error instanceof errors.JWTExpired) {
    return new HttpError(401, "TokenExpired", "The token has expired. Get a new one.");
  }
  if (!(error instanceof errors.JOSEError)) return error;
  const message = `This is not a valid key or token: ${error.message}.`;
  return new HttpError(401, "InvalidCredentials", message);
}
