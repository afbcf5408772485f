/** Users' tokens: JWTs that this server signed, or that a trusted OpenID Connect issuer did. */
import { type KeyObject, createSecretKey } from "node:crypto";
import {
  type JWTPayload,
  type JWTVerifyGetKey,
  SignJWT,
  createRemoteJWKSet,
  decodeJwt,
  errors,
  jwtVerify,
} from "jose";
import { OPERATOR_ID_PREFIX, type Principal } from "../../engine/principal.js";
import { isRecord } from "../../protocol/json.js";
import type { IssuedToken } from "../../protocol/resources.js";
import { HttpError } from "../problem.js";
import { id } from "../schemas.js";

const OWN_ISSUER = "dormer";
const ISSUER_ALGORITHMS = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
  "ES512",
  "EdDSA",
];
const DISCOVERY_TIMEOUT_MS = 5000;
/** Checking a signature costs more than a whole turn, so recent results are kept. */
const REMEMBERED_TOKENS = 20_000;
/** An issuer may withdraw a key, so its tokens are checked again this often. */
const REMEMBER_MS = 5 * 60_000;

export const userId = id.refine(
  (text) => !text.startsWith(OPERATOR_ID_PREFIX),
  `must not start with "${OPERATOR_ID_PREFIX}"`,
);

export interface OidcOptions {
  issuer: string;
  audience: string;
  /** The claim that lists a user's roles, with dots for a nested one. `roles` by default. */
  rolesClaim?: string;
}

export interface TokenRequest {
  userId: string;
  expiresIn: number;
  roles?: string[];
  claims?: Record<string, unknown>;
}

export class Tokens {
  readonly #key: KeyObject;
  readonly #remembered = new Map<string, { principal: Principal; until: number }>();
  #issuerKeys: Promise<JWTVerifyGetKey> | undefined;

  constructor(
    key: Buffer,
    private readonly oidc: OidcOptions | undefined,
  ) {
    this.#key = createSecretKey(key);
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
    const requiredClaims = ["sub", "exp"];
    const { oidc } = this;
    if (!oidc || decodeJwt(token).iss !== oidc.issuer) {
      const options = { issuer: OWN_ISSUER, algorithms: ["HS256"], requiredClaims };
      return principalOf((await jwtVerify(token, this.#key, options)).payload, "roles");
    }
    const { issuer, audience, rolesClaim = "roles" } = oidc;
    const options = { issuer, audience, algorithms: ISSUER_ALGORITHMS, requiredClaims };
    return principalOf(
      (await jwtVerify(token, await this.#keysOf(issuer), options)).payload,
      rolesClaim,
    );
  }

  #keysOf(issuer: string): Promise<JWTVerifyGetKey> {
    return (this.#issuerKeys ??= discoverKeys(issuer).catch((error: unknown) => {
      this.#issuerKeys = undefined;
      throw error;
    }));
  }
}

async function discoverKeys(issuer: string): Promise<JWTVerifyGetKey> {
  const url = `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`;
  const response = await fetch(url, { signal: AbortSignal.timeout(DISCOVERY_TIMEOUT_MS) });
  const { jwks_uri: keysUrl } = (await response.json()) as { jwks_uri: string };
  return createRemoteJWKSet(new URL(keysUrl));
}

function principalOf(claims: JWTPayload, rolesClaim: string): Principal {
  const subject = userId.safeParse(claims.sub).data;
  if (subject === undefined) throw new errors.JWTInvalid('its "sub" is not a valid user id');
  const nested = rolesClaim
    .split(".")
    .reduce<unknown>((value, key) => (isRecord(value) ? value[key] : undefined), claims);
  const roles = [claims[rolesClaim] ?? nested].flat().filter((role) => typeof role === "string");
  return {
    caller: { kind: "user", id: subject, claims },
    isOperator: false,
    roles,
    expiresAt: claims.exp! * 1000,
  };
}

function refusalOf(error: unknown): HttpError {
  if (error instanceof errors.JWTExpired) {
    return new HttpError(401, "TokenExpired", "The token has expired. Get a new one.");
  }
  const isIssuersFault =
    !(error instanceof errors.JOSEError) ||
    ["ERR_JWKS_TIMEOUT", "ERR_JOSE_GENERIC", "ERR_JWKS_INVALID"].includes(error.code);
  if (isIssuersFault) {
    return new HttpError(
      503,
      "Unavailable",
      "The token's issuer could not be reached. Try again shortly.",
    );
  }
  return new HttpError(
    401,
    "InvalidCredentials",
    `This is not a valid key or token: ${error.message}.`,
  );
}
