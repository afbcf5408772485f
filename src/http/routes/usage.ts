import { z } from "zod";
import type { Principal } from "../../engine/principal.js";
import type { UsageFilter } from "../../protocol/usage.js";
import * as schemas from "../schemas.js";
import { route } from "./route.js";

const filter = {
  agentId: schemas.id.optional(),
  userId: schemas.id.optional(),
  sessionId: schemas.id.optional(),
  model: schemas.id.optional(),
  from: schemas.timeInQuery.optional(),
  to: schemas.timeInQuery.optional(),
};
const dimensions = z
  .string()
  .transform((list) => [...new Set(list.split(",").filter(Boolean))])
  .pipe(z.array(z.enum(["agentId", "userId", "sessionId", "model", "day"])));

const amount = z.number().min(0);
const spending = { tokens: z.int().min(0).optional(), cost: amount.optional() };
const userBudget = z.strictObject({
  ...spending,
  period: z.enum(["day", "month", "total"]).default("day"),
});
const budgets = z.strictObject({
  perTurn: z.strictObject(spending).optional(),
  perUser: userBudget.optional(),
  users: z.record(z.string(), userBudget).optional(),
});
const prices = z.record(
  z.string(),
  z.strictObject({ input: amount, output: amount, cachedInput: amount.optional() }),
);

function visibleTo({ caller, isOperator }: Principal, asked: UsageFilter): UsageFilter {
  return isOperator ? asked : { ...asked, userId: caller.id };
}

export const usageRoutes = [
  route({
    method: "GET",
    path: "/usage",
    access: "user",
    summary: "Sum the usage of models. A user sees only their own",
    query: z.object({ ...filter, groupBy: dimensions.default([]) }),
    handle: ({ engine, address, query }) =>
      engine.services.store.sumUsage(visibleTo(address.principal, query), query.groupBy),
  }),
  route({
    method: "GET",
    path: "/usage/calls",
    access: "user",
    summary: "List model calls, newest first. A user sees only their own",
    query: z.object({ ...filter, ...schemas.pageInQuery }),
    handle: ({ engine, address, query: { offset = 0, limit = 50, ...asked } }) =>
      engine.services.store.listUsage(visibleTo(address.principal, asked), offset, limit),
  }),
  route({
    method: "GET",
    path: "/prices",
    access: "operator",
    summary: "Read the prices of models",
    handle: ({ engine }) => engine.services.metering.settings.prices,
  }),
  route({
    method: "PUT",
    path: "/prices",
    access: "operator",
    summary: "Set the prices of models, in dollars for a million tokens",
    body: prices,
    handle: ({ engine, body }) => engine.services.metering.change("prices", body),
  }),
  route({
    method: "GET",
    path: "/budgets",
    access: "operator",
    summary: "Read the budgets",
    handle: ({ engine }) => engine.services.metering.settings.budgets,
  }),
  route({
    method: "PUT",
    path: "/budgets",
    access: "operator",
    summary: "Set the budgets for turns and users",
    body: budgets,
    handle: ({ engine, body }) => engine.services.metering.change("budgets", body),
  }),
];
