import { z } from "zod";
import { DURATION_ADVICE, parseDuration } from "../../protocol/duration.js";
import { MAX_CLAIMS_CHARS, isTokensOwnClaim } from "../access/claims.js";
import { userId } from "../access/tokens.js";
import { HttpError } from "../problem.js";
import * as schemas from "../schemas.js";
import { route } from "./route.js";

const HOUR_MS = 3_600_000;
const YEAR_MS = 366 * 24 * HOUR_MS;
const LIFETIME_ADVICE = "must be from 1 second to 366 days";

const lifetime = z
  .union([z.string(), z.number()])
  .transform(parseDuration)
  .pipe(z.number(DURATION_ADVICE).min(1000, LIFETIME_ADVICE).max(YEAR_MS, LIFETIME_ADVICE));

const claims = schemas.object.refine(
  (given) => !Object.keys(given).some((name) => name === "roles" || isTokensOwnClaim(name)),
  'must not have "roles", or a name that JWTs reserve, such as "sub" or "exp"',
);

const tokenRequest = z
  .object({
    userId,
    expiresIn: lifetime.default(HOUR_MS),
    roles: z.array(schemas.id).optional(),
    claims: claims.optional(),
  })
  .refine(
    ({ claims, roles }) => JSON.stringify({ ...claims, roles }).length <= MAX_CLAIMS_CHARS,
    `Claims and roles may be ${MAX_CLAIMS_CHARS} characters of JSON in all`,
  );

export const credentialRoutes = [
  route({
    method: "POST",
    path: "/tokens",
    access: "operator",
    summary: "Make a token for a user",
    status: 201,
    body: tokenRequest,
    handle: ({ credentials, body }) => credentials.tokens.issue(body),
  }),
  route({
    method: "GET",
    path: "/keys",
    access: "operator",
    summary: "List the operator keys",
    handle: ({ credentials }) => credentials.keys.list(),
  }),
  route({
    method: "POST",
    path: "/keys",
    access: "operator",
    summary: "Make an operator key. Only this answer shows it",
    status: 201,
    body: z.object({ name: schemas.id, scope: z.enum(["full", "deploy"]).default("full") }),
    handle: ({ credentials, body }) => credentials.keys.create(body.name, body.scope),
  }),
  route({
    method: "DELETE",
    path: "/keys/:id",
    access: "operator",
    summary: "Revoke an operator key, and end its streams",
    status: 204,
    async handle({ credentials, streams, id }) {
      if (!(await credentials.keys.revoke(id))) {
        throw new HttpError(
          404,
          "KeyNotFound",
          `There is no key "${id}". List them with: dormer keys`,
        );
      }
      streams.endWhere(({ keyId }) => keyId === id);
    },
  }),
];
