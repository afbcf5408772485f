import * as schemas from "../schemas.js";
import { route } from "./route.js";

export const reviewRoutes = [
  route({
    method: "GET",
    path: "/requests",
    access: "user",
    summary: "List the open reviews for the caller's roles",
    query: schemas.listRequests,
    handle: ({ engine, address, query }) => engine.reviews.list(address.principal, query),
  }),
  route({
    method: "POST",
    path: "/requests/:id/decision",
    access: "user",
    summary: "Decide a review",
    body: schemas.reviewDecision,
    handle: ({ engine, address, id, body }) => engine.reviews.decide(address.principal, id, body),
  }),
];
