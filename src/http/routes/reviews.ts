import * as schemas from "../schemas.js";
import { route } from "./route.js";

export const reviewRoutes = [
  route({
    method: "GET",
    path: "/requests",
    access: "operator",
    summary: "List the open reviews",
    query: schemas.listRequests,
    handle: ({ engine, query }) => engine.listReviews(query),
  }),
  route({
    method: "POST",
    path: "/requests/:id/decision",
    access: "operator",
    summary: "Decide a review",
    body: schemas.reviewDecision,
    handle: ({ engine, address, id, body }) => engine.decideReview(address.principal, id, body),
  }),
];
