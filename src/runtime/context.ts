/** Builds `ctx`. Its methods are closures, so they work when taken off it. */
import { type HostContext, eventTypeProblem } from "../protocol/contract.js";
import type { ClientToolResult, PermissionOutcome } from "../protocol/effects.js";
import { type JsonObject, isRecord } from "../protocol/json.js";
import type { ConfigChange, Context } from "../sdk/context.js";
import type { DeltaState } from "../state/delta-state.js";
import type { Hydrated } from "../state/hydrate.js";
import { createCubby } from "./cubby.js";
import type { Effects } from "./effects.js";
import { createFiles } from "./files.js";
import type { InputLoop } from "./input-loop.js";
import type { Invocation } from "./invocation.js";
import type { Listeners } from "./listeners.js";
import type { Messages } from "./messages.js";
import type { Gateway } from "./models/gateway.js";
import { createModels } from "./models/index.js";
import { outcomeOfContent } from "./models/offered-tool.js";
import { Reply } from "./models/reply.js";
import { createSandboxes } from "./sandboxes.js";
import { toScheduleCall } from "./schedule.js";

export interface ContextParts {
  readonly host: HostContext;
  readonly effects: Effects;
  readonly messages: Messages;
  readonly loop: InputLoop;
  readonly listeners: Listeners;
  readonly gateway: Gateway;
  readonly invocation: Invocation;
  readonly state: Hydrated;
  readonly configHistory: readonly ConfigChange[];
}

const PARTS = Symbol("parts");

interface HasParts {
  readonly [PARTS]: ContextParts;
}

function live<Members>(members: Members & ThisType<HasParts>): Members {
  return members;
}

/** Every `ctx` has these same accessors. With its own, each would be slow, and 2 KB larger. */
const LIVE = live({
  get state(): JsonObject {
    return this[PARTS].state.tracker.root;
  },
  set state(data: JsonObject) {
    this[PARTS].state.tracker.replace(data);
  },
  get deltaState(): DeltaState<JsonObject> {
    return this[PARTS].state.deltaState as DeltaState<JsonObject>;
  },
  get caller(): Context["caller"] {
    return this[PARTS].invocation.caller;
  },
  get signal(): AbortSignal {
    return this[PARTS].invocation.signal;
  },
  get config(): Context["config"] {
    return this[PARTS].host.config;
  },
  get settings(): Context["settings"] {
    return this[PARTS].host.settings;
  },
});
const LIVE_MEMBERS = Object.getOwnPropertyDescriptors(LIVE);

export function createContext(parts: ContextParts): Context<JsonObject> {
  const { host, effects } = parts;

  const announce =
    (kind: "emit" | "publish") =>
    async (type: string, payload?: unknown): Promise<void> => {
      const problem = eventTypeProblem(type);
      if (problem) throw new TypeError(`ctx.${kind}: ${problem}`);
      effects.send({ kind, type, payload });
    };

  const fixed: Omit<Context<JsonObject>, keyof typeof LIVE> = {
    session: host.session,
    configHistory: parts.configHistory,
    getConfig: (path: string, fallback?: unknown) => valueAt(host.config, path) ?? fallback,

    sendMessage: async (text = "", role = "agent") =>
      parts.messages.open(parts.invocation, text, role),
    emit: announce("emit"),
    publish: announce("publish"),
    history: (options) => effects.call({ ...options, kind: "history" }),
    events: () => parts.loop.iterator(),
    close: async () => effects.send({ kind: "close" }),

    models: createModels(parts.gateway),
    reply: async (options = {}) => new Reply(parts, ctx, options).run(),
    cubby: (alias) => createCubby(effects, alias),
    files: createFiles(effects),
    sandboxes: createSandboxes(effects),
    schedule: async (key, when, payload) => effects.call(toScheduleCall(key, when, payload)),
    unschedule: (key) => effects.call({ kind: "unschedule", key }),

    async requestPermission(request) {
      const outcome = await effects.call<PermissionOutcome>({ ...request, kind: "permission" });
      delete outcome.overtaken;
      return outcome;
    },
    requestContinuation: (request) => effects.call({ ...request, kind: "continuation" }),
    requestReview: (request) => effects.call({ ...request, kind: "review" }),
    ask: (question, options) => effects.call({ ...options, question, kind: "clarification" }),
    async callClientTool<Result>(name: string, args?: Record<string, unknown>, options?: object) {
      const call = { ...options, name, arguments: args, kind: "clientTool" } as const;
      const { content } = await effects.call<ClientToolResult>(call);
      return outcomeOfContent(content).result as Result;
    },
  };
  // Not enumerable, or logging `ctx` would show the secret settings.
  Object.defineProperty(fixed, PARTS, { value: parts });
  const ctx = Object.defineProperties(fixed, LIVE_MEMBERS) as unknown as Context<JsonObject>;
  return ctx;
}

function valueAt(config: Record<string, unknown>, path: string): unknown {
  if (Object.hasOwn(config, path)) return config[path];
  let value: unknown = config;
  for (const key of path.split(".")) {
    if (!(isRecord(value) || Array.isArray(value)) || !Object.hasOwn(value, key)) return undefined;
    value = Reflect.get(value, key);
  }
  return value;
}
