/** An OpenID Connect issuer whose tokens the server takes. Its keys are fetched when first needed. */
import { type JWTPayload, type JWTVerifyGetKey, createRemoteJWKSet, errors, jwtVerify } from "jose";
import { describeError } from "../../protocol/errors.js";
import { HttpError } from "../problem.js";

/** Only those with a public key: with any other, that key would be enough to sign a token. */
const ALGORITHMS = [
  ...["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"],
  ...["ES256", "ES384", "ES512", "EdDSA"],
];
const TIMEOUT_MS = 5000;
/** A token with an unknown key makes the server fetch the keys again, at most this often. */
const REFETCH_MS = 5000;
/** How far the issuer's clock may be ahead of ours. */
const CLOCK_SKEW_SECONDS = 60;
const SAFE_URL = /^(https:\/\/.|http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(\/|$))/;

export interface OidcOptions {
  issuer: string;
  audience: string;
  /** The claim that lists a user's roles, with dots for a nested one. `roles` by default. */
  rolesClaim?: string;
}

export class Issuer {
  readonly url: string;
  readonly rolesClaim: string;
  readonly #audience: string;
  #keys: Promise<JWTVerifyGetKey> | undefined;

  constructor({ issuer, audience, rolesClaim = "roles" }: OidcOptions) {
    if (!SAFE_URL.test(issuer)) {
      throw new Error(`The OIDC issuer "${issuer}" must be an https URL, or on loopback.`);
    }
    if (!audience) {
      throw new Error("OIDC needs an audience, or else tokens for any other app would be taken.");
    }
    this.url = issuer;
    this.rolesClaim = rolesClaim;
    this.#audience = audience;
  }

  async verify(token: string): Promise<JWTPayload> {
    const { payload } = await jwtVerify(token, this.#findKey, {
      issuer: this.url,
      audience: this.#audience,
      algorithms: ALGORITHMS,
      clockTolerance: CLOCK_SKEW_SECONDS,
    });
    return payload;
  }

  readonly #findKey: JWTVerifyGetKey = async (header, token) => {
    try {
      const keys = await (this.#keys ??= this.#discover());
      return await keys(header, token);
    } catch (error) {
      const isTokensFault =
        error instanceof errors.JWKSNoMatchingKey ||
        error instanceof errors.JWKSMultipleMatchingKeys;
      if (isTokensFault) throw error;
      const { message } = describeError(error);
      const problem = `The issuer's keys could not be read (${message}). Try again shortly.`;
      throw new HttpError(503, "Unavailable", problem);
    }
  };

  async #discover(): Promise<JWTVerifyGetKey> {
    const url = `${this.url.replace(/\/$/, "")}/.well-known/openid-configuration`;
    try {
      const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
      if (!response.ok) throw new Error(`${url} answered ${response.status}`);
      const { jwks_uri: keysUrl } = (await response.json()) as { jwks_uri: string };
      if (!SAFE_URL.test(keysUrl)) throw new Error("its jwks_uri is not an https URL");
      const options = { timeoutDuration: TIMEOUT_MS, cooldownDuration: REFETCH_MS };
      return createRemoteJWKSet(new URL(keysUrl), options);
    } catch (error) {
      this.#keys = undefined;
      throw error;
    }
  }
}
