/** The shapes of requests. Unknown members are dropped, and `null` counts as absent. */
import { z } from "zod";
import { type JsonObject, isRecord } from "../protocol/json.js";

const MAX_METADATA_KEYS = 100;
const MAX_PAGE = 1000;

export function optional<Value>(schema: z.ZodType<Value>): z.ZodType<Value | undefined> {
  return schema.nullish().transform((value) => value ?? undefined);
}

const text = optional(z.string());
const shortText = z.string().min(1).max(256);

/** Lone surrogates would not survive a URL, and dots alone would be taken for a path. */
export const id = shortText.regex(/^(?!\.\.?$)[^\p{Cc}\p{Cs}]+$/u, "must be printable text");

// Not `z.record`, which drops a key named `__proto__`.
export const object = z.custom<Record<string, unknown>>(isRecord, "must be an object");
export const metadata = object.refine(
  (value) => Object.keys(value).length <= MAX_METADATA_KEYS,
  `may have ${MAX_METADATA_KEYS} keys at most`,
);
export const atMostBytes = (limit: number): [(value: unknown) => boolean, string] => [
  (value) => Buffer.byteLength(JSON.stringify(value)) <= limit,
  `may be ${limit} bytes at most`,
];
const count = z.int().min(0);
export const countInQuery = z
  .string()
  .regex(/^\d+$/, "must be a whole number")
  .transform(Number)
  .pipe(count);
export const timeInQuery = z
  .string()
  .transform(Date.parse)
  .pipe(z.number("must be an ISO 8601 time"));
export const pageInQuery = {
  limit: countInQuery.pipe(z.number().max(MAX_PAGE)).optional(),
  offset: countInQuery.optional(),
};

export const pathIds = z.object({ token: z.string().optional() }).catchall(id);

export const createSession = z.object({
  sessionId: optional(id),
  userId: optional(id),
  metadata: optional(metadata),
});
export const updateSession = z.object({ metadata });
const PLACE_FORM = 'must be the time and id of a session, as in "2027-01-01T09:00:00.000Z,my-id"';
const sessionPlace = z
  .string()
  .transform((place) => /^(?<time>[^,]*),(?<id>.*)$/su.exec(place)?.groups)
  .pipe(z.object({ time: timeInQuery, id }, PLACE_FORM));
export const searchSessions = z.object({
  after: optional(sessionPlace),
  metadata: optional(metadata),
  limit: optional(count.max(MAX_PAGE)),
  offset: optional(count),
});
export const listSessions = z.object({
  ...pageInQuery,
  after: sessionPlace.optional(),
  sortBy: z.enum(["createdAt", "lastActivity"]).optional(),
  sortDirection: z.enum(["asc", "desc"]).optional(),
});
const branchDetails = {
  name: optional(z.string().max(256)),
  description: optional(z.string().max(4000)),
  tags: optional(z.array(shortText).max(100)),
  metadata: optional(metadata),
};
export const updateBranch = z.object(branchDetails);
export const createBranch = z.object({ branchId: optional(id), ...branchDetails });
export const forkBranch = z
  .object({
    newBranchId: optional(id),
    fromMessageId: optional(shortText),
    beforeMessageId: optional(shortText),
    resend: optional(
      z.object({ text: optional(z.string().min(1)), responderId: optional(shortText) }),
    ),
    ...branchDetails,
  })
  .refine(
    ({ fromMessageId, beforeMessageId }) => !fromMessageId !== !beforeMessageId,
    "give either fromMessageId or beforeMessageId",
  );
export const deleteBranch = z.object({ recursive: z.stringbool().default(false) });
export const configPatch = object as z.ZodType<JsonObject>;

export const listRequests = z.object({ ...pageInQuery, role: shortText.optional() });
export const reviewDecision = z.object({ approved: z.boolean(), reason: text });

export const eventRange = z.object({
  after: countInQuery.optional(),
  before: countInQuery.optional(),
  limit: countInQuery.optional(),
});

export const streamQuery = z.object({
  frames: z.literal("batch").optional(),
  after: countInQuery.optional(),
  generation: shortText.optional(),
  responderId: shortText.optional(),
  tools: z.string().optional(),
});

const names = z.array(z.string()).optional();
const harness = z.object({
  name: z.string(),
  description: text,
  startCollapsed: optional(z.boolean()),
  functionResult: text,
  systemPrompt: text,
  tools: z.array(
    z.object({
      name: z.string(),
      description: z.string().default(""),
      parametersSchema: object.default({}),
      requiresPermission: optional(z.boolean()),
    }),
  ),
  skills: optional(
    z.array(
      z.object({
        name: z.string(),
        description: z.string().default(""),
        functionResult: text,
        systemPrompt: text,
        references: optional(z.array(z.object({ toolName: z.string(), ToolHarnessName: text }))),
        documents: optional(
          z.array(
            z.object({ documentId: z.string(), description: z.string(), content: text, url: text }),
          ),
        ),
      }),
    ),
  ),
});
const context = z
  .array(z.object({ description: z.string(), value: z.unknown().default(null), key: text }))
  .optional();

const augmentation = z.object({
  injectToolHarnesses: z.array(harness).optional(),
  removeToolHarnesses: names,
  expandToolHarnesses: names,
  collapseToolHarnesses: names,
  hideTools: names,
  showTools: names,
  removeContext: names,
  addContext: context,
  updateState: z.unknown().optional(),
  patchState: z.unknown().optional(),
});

const number = optional(z.number());
const runConfig = z.looseObject({
  modelId: text,
  additionalSystemInstructions: text,
  permissionOverrides: optional(z.record(z.string(), z.boolean())),
  skipTools: optional(z.boolean()),
  chat: optional(
    z.object({
      temperature: number,
      topP: number,
      frequencyPenalty: number,
      presencePenalty: number,
      maxOutputTokens: optional(z.int().positive()),
    }),
  ),
  clientToolInput: optional(
    z.looseObject({
      clientToolHarnesses: z.array(harness).optional(),
      expandedContainers: names,
      hiddenTools: names,
      context,
    }),
  ),
});

const turnFields = {
  inputId: optional(shortText),
  responderId: optional(shortText),
  runConfig: optional(runConfig),
};
const content = z.string().min(1, "must not be empty");

export const textInput = z
  .object({
    type: z.literal("USER_TEXT_INPUT").default("USER_TEXT_INPUT"),
    text: z.string(),
    attachments: optional(z.array(shortText).max(100)),
    ...turnFields,
  })
  .refine(({ text, attachments = [] }) => text !== "" || attachments.length > 0, {
    path: ["text"],
    error: "must not be empty",
  });
export const messagesInput = z.object({
  type: z.literal("USER_MESSAGES_INPUT"),
  messages: z
    .array(z.object({ content, role: optional(z.enum(["system", "user", "assistant", "tool"])) }))
    .min(1)
    .max(MAX_PAGE),
  ...turnFields,
});
export const customInput = z.object({
  type: z.string(),
  payload: z.unknown().default({}),
  ...turnFields,
});

export const interruption = z.object({
  reason: optional(z.string().max(4000)),
  source: optional(z.enum(["User", "System", "Parent", "Middleware"])),
  eventFlowId: optional(shortText),
  runtimeRunId: optional(shortText),
});

export const toolsDeclaration = z.object({
  responderId: shortText,
  tools: z.array(shortText).max(MAX_PAGE),
});

const responderId = optional(shortText);
const toolContent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.literal("json"), value: z.unknown().optional() }),
  z.looseObject({ type: z.literal("binary"), mimeType: z.string() }),
]);

export const response = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("PERMISSION_RESPONSE"),
    permissionId: shortText,
    approved: z.boolean(),
    reason: text,
    choice: optional(z.enum(["ask", "allow_always", "deny_always"])),
    responderId,
  }),
  z.object({
    type: z.literal("CLARIFICATION_RESPONSE"),
    requestId: shortText,
    answer: z.string(),
    responderId,
  }),
  z.object({
    type: z.literal("CONTINUATION_RESPONSE"),
    continuationId: shortText,
    approved: z.boolean(),
    extensionAmount: optional(count),
    responderId,
  }),
  z.object({
    type: z.literal("CLIENT_TOOL_INVOKE_RESPONSE"),
    requestId: shortText,
    content: z.array(toolContent).default([]),
    success: z.boolean(),
    errorMessage: text,
    augmentation: optional(augmentation),
    responderId,
  }),
]);
