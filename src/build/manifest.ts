/** Checks an agent's config, and fills in its defaults. */
import path from "node:path";
import { z } from "zod";
import { eventTypeProblem } from "../protocol/contract.js";
import type { JsonValue } from "../protocol/json.js";
import { toJsonSchema } from "../protocol/json-schema.js";
import { DURATION_ADVICE, parseDuration } from "../protocol/duration.js";
import {
  DEFAULT_IDLE_TIMEOUT_MS,
  DEFAULT_LIMITS,
  type AgentManifest,
} from "../protocol/manifest.js";
import { modelNameProblem } from "../protocol/providers.js";
import { DEFAULT_SANDBOX_LIMITS } from "../protocol/sandbox.js";
import { requireValid } from "./build-error.js";
import { readMigrations } from "./migrations.js";

const duration = z.unknown().transform(parseDuration).pipe(z.number(DURATION_ADVICE));

const origin = z
  .string()
  .regex(
    /^https?:\/\/(\*\.)?[^/*?#@]+\/?$/i,
    'must be an origin, such as "https://api.example.com"',
  )
  .refine((text) => URL.canParse(text), "is not a valid URL")
  .transform((text) => decodeURIComponent(new URL(text).origin));

const positive = z.int().positive();

const eventType = z.string().refine((type) => !eventTypeProblem(type), {
  error: ({ input }) => `is not valid. ${eventTypeProblem(input)}`,
});

const distinctBy = <Item>(key: keyof Item & string): [(items: Item[]) => boolean, string] => [
  (items) => new Set(items.map((item) => item[key])).size === items.length,
  `has the same ${key} twice`,
];

const json = z.custom<JsonValue>(
  (value) => z.json().safeParse(value).success,
  "must be JSON, with no Date, Map, Set, class instance or undefined in it",
);

const setting = z
  .strictObject({
    key: z.string().min(1),
    type: z.enum(["string", "number", "boolean", "json", "secret"]),
    required: z.boolean().optional(),
    userWritable: z.boolean().optional(),
    default: json.optional(),
    description: z.string().optional(),
  })
  .superRefine(({ key, type, default: given }, context) => {
    if (given === undefined || type === "json" || typeof given === type) return;
    context.addIssue(
      type === "secret"
        ? `"${key}" is a secret, so it has no default. Set it with dormer config`
        : `"${key}" must have a ${type} as its default`,
    );
  });

const alias = z
  .string()
  .regex(/^[a-z][\w-]{0,63}$/i, 'may have up to 64 letters, digits, "_" and "-"');

const cubby = z.strictObject({
  alias,
  migrations: z.string().optional(),
  scope: z.enum(["branch", "user", "agent"]).default("branch"),
});

const payloadSchema = z.unknown().transform((schema, context) => {
  try {
    const jsonSchema = toJsonSchema(schema);
    z.fromJSONSchema(jsonSchema);
    return jsonSchema;
  } catch (error) {
    context.addIssue(`cannot be used: ${(error as Error).message}`);
    return z.NEVER;
  }
});

const configSchema = z.strictObject({
  id: z
    .string('is missing: set "id" here, or "name" in package.json')
    .regex(
      /^[a-z0-9][\w.-]{0,63}$/i,
      'may have up to 64 letters, digits, "_", "." and "-". Unless set, it is the package\'s "name"',
    ),
  version: z.string().min(1).default("0.0.0"),
  entry: z.string().optional(),
  config: z.record(z.string(), json).default({}),
  settings: z
    .array(setting)
    .refine(...distinctBy("key"))
    .default([]),
  cubbies: z
    .array(cubby)
    .refine(...distinctBy("alias"))
    .default([]),
  models: z
    .record(
      alias,
      z.string().refine((name) => !modelNameProblem(name), {
        error: ({ input }) => modelNameProblem(String(input)),
      }),
    )
    .default({}),
  mcp: z
    .record(
      alias,
      z.strictObject({
        url: z.url({ protocol: /^https?$/ }),
        headers: z.record(z.string(), z.string()).optional(),
        tools: z.array(z.string()).optional(),
        needsApproval: z.union([z.boolean(), z.array(z.string())]).optional(),
      }),
    )
    .default({}),
  runConfig: z
    .strictObject({
      allow: z.array(z.enum(["permissionOverrides", "additionalSystemInstructions"])),
    })
    .default({ allow: [] }),
  fetch: z.strictObject({ allow: z.array(origin) }).default({ allow: [] }),
  publishes: z.array(eventType).optional(),
  subscribes: z.array(z.string().regex(/^[\w.-]+:.+$/, 'must be "agent:type"')).default([]),
  events: z
    .record(
      eventType,
      z.strictObject({
        schema: payloadSchema.optional(),
        from: z.enum(["user", "operator"]).optional(),
      }),
    )
    .default({}),
  lifecycle: z
    .strictObject({
      idleTimeout: duration.default(DEFAULT_IDLE_TIMEOUT_MS),
      whenBusy: z.enum(["queue", "reject", "interrupt"]).default("queue"),
    })
    .prefault({}),
  limits: z
    .strictObject({
      queueLength: z.int().min(1).max(10_000),
      stateBytes: positive.max(128 * 2 ** 20),
      outputBytes: positive.max(200 * 2 ** 20),
      blockingMs: z.int().min(200).max(3_600_000),
      memoryMb: z.int().min(64),
      fetchBytes: positive,
      fetchTimeoutMs: positive,
      cubbyBytes: z.int().min(64 * 1024),
      queryResultBytes: positive.max(128 * 2 ** 20),
      queryTimeoutMs: z.int().min(50).max(600_000),
    })
    .partial()
    .default({}),
  sandboxes: z
    .strictObject({
      timeoutMs: positive.max(86_400_000),
      memoryMb: z
        .int()
        .min(16)
        .max(2 ** 20),
      processes: z.int().min(8).max(4096),
      outputBytes: positive.max(16 * 2 ** 20),
      diskBytes: positive,
      files: positive.max(1_000_000),
    })
    .partial()
    .default({}),
});

/** `where` names the config in errors, and its paths start from `folder`. */
export function toManifest(
  config: unknown,
  where: string,
  folder: string,
): { manifest: AgentManifest; entry?: string; inputs: string[] } {
  const data = requireValid(configSchema, config, where);
  const { id, version, entry, settings, fetch, publishes, subscribes, events, lifecycle, limits } =
    data;
  const inputs: string[] = [];
  const cubbies = data.cubbies.map(({ alias, scope, migrations: given }) => {
    if (given === undefined) return { alias, scope, migrations: [] };
    const source = path.resolve(folder, given);
    const migrations = readMigrations(source);
    inputs.push(source, ...migrations.map(({ name }) => path.join(source, name)));
    return { alias, scope, migrations };
  });
  const defaults = settings.filter((setting) => setting.default !== undefined);
  const manifest: AgentManifest = {
    id,
    version,
    config: {
      ...Object.fromEntries(defaults.map((setting) => [setting.key, setting.default!])),
      ...data.config,
    },
    settings: settings.map(({ default: _, ...declared }) => declared),
    cubbies,
    models: data.models,
    mcp: data.mcp,
    runConfig: data.runConfig,
    publishes,
    subscribes,
    events,
    fetch,
    lifecycle: { idleTimeoutMs: lifecycle.idleTimeout, whenBusy: lifecycle.whenBusy },
    limits: { ...DEFAULT_LIMITS, ...limits },
    sandboxes: { ...DEFAULT_SANDBOX_LIMITS, ...data.sandboxes },
  };
  return { manifest, entry, inputs };
}
