/** Checks an agent's config, and fills in its defaults. */
import { z } from "zod";
import { DURATION_ADVICE, parseDuration } from "../protocol/duration.js";
import {
  DEFAULT_IDLE_TIMEOUT_MS,
  DEFAULT_LIMITS,
  type AgentManifest,
} from "../protocol/manifest.js";
import { BuildError } from "./build-error.js";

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

const configSchema = z.strictObject({
  id: z
    .string('is missing: set "id" here, or "name" in package.json')
    .regex(/^[a-z0-9][\w.-]{0,63}$/i, 'may have up to 64 letters, digits, "_", "." and "-"'),
  version: z.string().min(1).default("0.0.0"),
  entry: z.string().optional(),
  config: z.record(z.string(), z.json()).default({}),
  settings: z
    .array(
      z.strictObject({
        key: z.string().min(1),
        type: z.enum(["string", "number", "boolean", "json"]),
        required: z.boolean().optional(),
        default: z.json().optional(),
        description: z.string().optional(),
      }),
    )
    .default([]),
  fetch: z.strictObject({ allow: z.array(origin) }).default({ allow: [] }),
  publishes: z.array(z.string()).optional(),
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
      memoryMb: z.int().min(32),
      fetchBytes: positive,
      fetchTimeoutMs: positive,
    })
    .partial()
    .default({}),
});

/** `where` names the config in errors. */
export function toManifest(
  config: unknown,
  where: string,
): { manifest: AgentManifest; entry?: string } {
  const { data, error } = configSchema.safeParse(config);
  if (error) {
    const lines = error.issues.map(({ path, message }) =>
      [`${where}:`, path.join("."), message].filter(Boolean).join(" "),
    );
    throw new BuildError(lines.join("\n"));
  }
  const { id, version, entry, settings, fetch, lifecycle, limits } = data;
  const defaults = settings.filter((setting) => setting.default !== undefined);
  const manifest: AgentManifest = {
    id,
    version,
    config: {
      ...Object.fromEntries(defaults.map((setting) => [setting.key, setting.default])),
      ...data.config,
    },
    settingKeys: settings.map(({ key }) => key),
    fetch,
    lifecycle: { idleTimeoutMs: lifecycle.idleTimeout, whenBusy: lifecycle.whenBusy },
    limits: { ...DEFAULT_LIMITS, ...limits },
  };
  return { manifest, entry };
}
