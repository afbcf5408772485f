/** The part of a token that agents get as `ctx.caller.claims`. It is stored with every input. */

export const MAX_CLAIMS_CHARS = 1024;

const TOKENS_OWN_CLAIMS = new Set([
  ...["iss", "sub", "aud", "exp", "nbf", "iat", "jti"],
  ...["nonce", "at_hash", "c_hash", "sid"],
]);

/** Whether it is about the token itself, and tells an agent nothing about the user. */
export function isTokensOwnClaim(name: string): boolean {
  return TOKENS_OWN_CLAIMS.has(name);
}

/** If they do not all fit, the largest are left out, whole. */
export function claimsForAgents(claims: Record<string, unknown>): Record<string, unknown> {
  const sizeOf = ([name, value]: [string, unknown]): number =>
    JSON.stringify({ [name]: value }).length - 1;
  const smallestFirst = Object.entries(claims)
    .filter(([name]) => !isTokensOwnClaim(name))
    .sort((a, b) => sizeOf(a) - sizeOf(b));
  let size = 1;
  return Object.fromEntries(
    smallestFirst.filter((claim) => (size += sizeOf(claim)) <= MAX_CLAIMS_CHARS),
  );
}
