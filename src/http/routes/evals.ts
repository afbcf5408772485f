import { z } from "zod";
import { durationMs } from "../../engine/evals/durations.js";
import * as schemas from "../schemas.js";
import { route } from "./route.js";

const MAX_RESULT_BYTES = 64 * 1024;
/** Keeps every total finite. */
const MAX_VALUE = 1e15;

const { id, timeInQuery: time, pageInQuery: page } = schemas;
const period = z.object({ from: time.optional(), to: time.optional() });
const names = z
  .string()
  .transform((list) => list.split(",").filter(Boolean))
  .pipe(z.array(id));
const duration = z
  .string()
  .refine((text) => durationMs(text) <= MAX_VALUE, 'must be a duration, such as "PT1.5S"');

const tokens = z.int().min(0).optional();
const usage = z.object({
  inputTokenCount: tokens,
  outputTokenCount: tokens,
  totalTokenCount: tokens,
});
const metric = z.looseObject({
  value: z
    .unknown()
    .refine((value) => typeof value !== "number" || Math.abs(value) <= MAX_VALUE, "is too large")
    .optional(),
  reason: z.string().optional(),
  interpretation: z.enum(["Unknown", "Inconclusive", "Passing", "Failing"]).optional(),
});
const score = z.object({
  evaluatorName: id,
  evaluatorVersion: id.default("1"),
  source: z.enum(["Live", "Test", "Retroactive", "Human"]).default("Human"),
  sessionId: id,
  branchId: id,
  turnIndex: z.int().min(0),
  agentName: id,
  modelId: id.optional(),
  turnUsage: usage.optional(),
  turnDuration: duration.default("PT0S"),
  judgeModelId: id.optional(),
  judgeUsage: usage.optional(),
  judgeDuration: duration.optional(),
  samplingRate: z.number().min(0).max(1).default(1),
  policy: z.enum(["MustAlwaysPass", "TrackTrend"]).default("TrackTrend"),
  createdAt: time.optional(),
  result: z
    .object({
      metrics: z.record(z.string(), metric).optional(),
      diagnostics: z.array(z.string()).optional(),
      metadata: schemas.metadata.optional(),
    })
    .refine(...schemas.atMostBytes(MAX_RESULT_BYTES)),
});

export const evalRoutes = [
  route({
    method: "POST",
    path: "/evals/scores",
    access: "user",
    summary: "Score a turn. A user scores only their own sessions",
    status: 201,
    body: score,
    handle: ({ engine, address, body }) => engine.evals.write(address.principal, body),
  }),
  route({
    method: "GET",
    path: "/evals/scores",
    access: "user",
    summary: "List an evaluator's scores. A user sees only their own sessions'",
    query: period.extend({ evaluatorName: id, ...page }),
    handle: ({ engine, address, query }) => engine.evals.list(address.principal, query),
  }),
  route({
    method: "GET",
    path: "/evals/scores/by-branch",
    access: "user",
    summary: "List the scores of a session, or of one of its branches",
    query: z.object({ sessionId: id, branchId: id.optional(), ...page }),
    handle: ({ engine, address, query }) => engine.evals.list(address.principal, query),
  }),
  route({
    method: "GET",
    path: "/evals/scores/by-version",
    access: "user",
    summary: "List the scores of one version of an evaluator",
    query: z.object({ evaluatorName: id, version: id, ...page }),
    handle: ({ engine, address, query: { version, ...query } }) =>
      engine.evals.list(address.principal, { ...query, evaluatorVersion: version }),
  }),
  route({
    method: "GET",
    path: "/evals/branch-comparison",
    access: "user",
    summary: "Compare the scores of two branches of a session",
    query: z.object({ sessionId: id, branchId1: id, branchId2: id, evaluatorNames: names }),
    handle: ({ engine, address, query: { evaluatorNames, ...ids } }) =>
      engine.evals.compareBranches(address.principal, ids, evaluatorNames),
  }),
  route({
    method: "GET",
    path: "/evals/evaluators",
    access: "operator",
    summary: "Sum up each evaluator's scores",
    query: period,
    handle: ({ engine, query }) => engine.evals.evaluators(query),
  }),
  route({
    method: "GET",
    path: "/evals/risk-autonomy",
    access: "operator",
    summary: "List the turns that are scored for both risk and autonomy",
    query: period,
    handle: ({ engine, query }) => engine.services.store.listRiskAndAutonomy(query),
  }),
  route({
    method: "GET",
    path: "/evals/trend/:id",
    access: "operator",
    summary: "Sum up an evaluator's scores in buckets of time",
    query: z.object({
      from: time,
      to: time,
      bucketSize: duration.default("PT1H").transform(durationMs).pipe(z.number().min(1)),
    }),
    handle: ({ engine, id: name, query }) => engine.evals.trend(name, query, query.bucketSize),
  }),
  ...(
    [
      ["pass", "passRate"],
      ["failure", "failureRate"],
    ] as const
  ).map(([word, field]) =>
    route({
      method: "GET",
      path: `/evals/${word}-rate/:id`,
      access: "operator",
      summary: `Read an evaluator's ${word} rate`,
      query: period,
      async handle({ engine, id: evaluatorName, query }) {
        const rates = await engine.evals.rates(evaluatorName, query);
        return { evaluatorName, [field]: rates[field] };
      },
    }),
  ),
  route({
    method: "GET",
    path: "/evals/agent-comparison/:id",
    access: "operator",
    summary: "Compare agents by an evaluator's scores",
    query: period.extend({ agentNames: names }),
    handle: ({ engine, id: evaluatorName, query: { agentNames, ...when } }) =>
      engine.evals.compareAgents({ ...when, evaluatorName }, agentNames),
  }),
  route({
    method: "GET",
    path: "/evals/tool-usage",
    access: "operator",
    summary: "Count the calls to each tool, and their denials",
    query: period,
    handle: ({ engine, query }) => engine.evals.toolUsage(query),
  }),
  route({
    method: "GET",
    path: "/evals/cost",
    access: "operator",
    summary: "Sum the cost of agents' model calls, and of judges",
    query: period,
    handle: ({ engine, query }) => engine.evals.cost(query),
  }),
];
