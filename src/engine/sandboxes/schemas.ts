/** The shapes of the calls on sandboxes, for the door. */
import { z } from "zod";
import {
  MAX_HISTORY_PAGE,
  MAX_SANDBOX_FILE_BYTES,
  SANDBOX_NAME,
  SANDBOX_NAME_ADVICE,
} from "../../protocol/sandbox.js";

/** Linux takes no argument past 128 KiB. */
const MAX_COMMAND_BYTES = 100_000;
const MAX_GIVEN_PATH_CHARS = 4096;

const name = z.string().regex(SANDBOX_NAME, SANDBOX_NAME_ADVICE);
const path = z.string().max(MAX_GIVEN_PATH_CHARS);
const count = z.int().min(0);
const version = count.optional();
const watch = z.string().max(256);

const command = z
  .union([z.string(), z.array(z.string()).min(1)], "must be a string, or a list of strings")
  .refine((given) => !String(given).includes("\0"), "may not hold a NUL")
  .refine(
    (given) => Buffer.byteLength(String(given)) <= MAX_COMMAND_BYTES,
    `may be ${MAX_COMMAND_BYTES} bytes at most. Write a longer script to a file`,
  );

export const sandboxCallSchemas = [
  z.object({ kind: z.literal("sandbox.read"), name, path, version }),
  z.object({
    kind: z.literal("sandbox.content"),
    name,
    hash: z.hash("sha256"),
    offset: count.max(MAX_SANDBOX_FILE_BYTES),
  }),
  z.object({
    kind: z.literal("sandbox.list"),
    name,
    path,
    recursive: z.boolean().optional(),
    version,
  }),
  z.object({
    kind: z.literal("sandbox.history"),
    name,
    limit: count.max(MAX_HISTORY_PAGE).optional(),
    before: version,
  }),
  z.object({ kind: z.literal("sandbox.diff"), name, from: count, to: version }),
  z.object({
    kind: z.literal("sandbox.write"),
    name,
    path,
    data: z.string(),
    mode: count.max(0o777).optional(),
  }),
  z.object({ kind: z.literal("sandbox.remove"), name, path }),
  z.object({ kind: z.literal("sandbox.restore"), name, version: count }),
  z.object({
    kind: z.literal("sandbox.exec"),
    name,
    command,
    timeoutMs: z.number().positive().optional(),
    watch: watch.optional(),
  }),
  z.object({ kind: z.literal("sandbox.watch") }),
  z.object({
    kind: z.literal("sandbox.output"),
    watch,
    seen: z.object({ stdout: count, stderr: count }),
  }),
] as const;
