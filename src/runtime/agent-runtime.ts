/** One agent, awake in one conversation: what each of the bundle's handlers does. */
import {
  type CloseReason,
  type Description,
  type HostContext,
  type HostEvent,
  USER_MESSAGE,
} from "../protocol/contract.js";
import { RequestCancelledError, namedError } from "../protocol/errors.js";
import { type JsonObject, type PatchOperation, isRecord } from "../protocol/json.js";
import { mergeDifference } from "../protocol/merge-patch.js";
import { STEER } from "../protocol/models.js";
import { LISTENERS } from "../sdk/base-agent.js";
import type { ConfigChange, Context } from "../sdk/context.js";
import type { AgentInput, Event } from "../sdk/events.js";
import { type Hydrated, hydrate } from "../state/hydrate.js";
import { type ContextParts, createContext } from "./context.js";
import { type Agent, hasCustomRun } from "./definition.js";
import { Effects } from "./effects.js";
import { InputLoop } from "./input-loop.js";
import { Invocation } from "./invocation.js";
import { Listeners, findByName } from "./listeners.js";
import { Messages } from "./messages.js";
import { Gateway } from "./models/gateway.js";

const KEPT_CONFIG_CHANGES = 100;

export class AgentRuntime implements ContextParts {
  readonly effects: Effects;
  readonly messages: Messages;
  readonly listeners: Listeners;
  readonly gateway: Gateway;
  readonly loop = new InputLoop();
  readonly configHistory: ConfigChange[] = [];
  invocation = new Invocation("", { kind: "system", id: "", claims: {} });

  readonly #ctx: Context;
  /** Listeners that heard something during this turn. It waits for them. */
  readonly #hearing: Promise<unknown>[] = [];
  #state: Hydrated | undefined;
  #stateChanged = false;

  constructor(
    private readonly agent: Agent,
    readonly host: HostContext,
  ) {
    this.effects = new Effects(host, () => this.#state?.tracker.initializers.passOnAll());
    this.messages = new Messages(this.effects);
    this.listeners = new Listeners(this.effects, agent.base?.[LISTENERS]);
    this.gateway = new Gateway(this.effects, (alias, { model, usage }) => {
      this.invocation.modelCalls.push({ alias, model, usage });
    });
    this.#ctx = createContext(this);
  }

  get state(): Hydrated {
    return this.#state ?? this.#openState();
  }

  describe(): Description {
    const { tracker, version } = this.#hydrate();
    const shared = this.#sharedKeys().filter((key) => Object.hasOwn(tracker.root, key));
    const sharedDefaults = Object.fromEntries(shared.map((key) => [key, tracker.root[key]!]));
    return { stateVersion: version, sharedDefaults };
  }

  async start(event: HostEvent): Promise<void> {
    this.#begin(event);
    const { base, onStart } = this.agent;
    try {
      this.#openState();
      this.listeners.announce();
      for (const method of onStart) await method(this.#ctx);
      if (base && hasCustomRun(base)) {
        await this.loop.start(
          () => base.run(this.#ctx),
          (error) => {
            const wasCancelled = this.invocation.stopped || error instanceof RequestCancelledError;
            const failed = error !== undefined && !wasCancelled;
            if (this.loop.used) this.effects.send({ kind: "close", failed });
          },
        );
      }
      this.state.tracker.initializers.keep();
    } finally {
      await this.effects.finish();
    }
  }

  /** Resolves with the handler's result, if it is an object, and `_modelCalls`; or with nothing. */
  async handle(event: HostEvent): Promise<unknown> {
    this.#begin(event);
    const { invocation } = this;
    if (event.type === USER_MESSAGE) invocation.runConfig = (event.payload as AgentInput).runConfig;
    if (this.host.resuming) this.#undoStartingChanges();
    try {
      const result = await this.#dispatch(event);
      while (this.#hearing.length > 0) await this.#hearing.shift();
      const _modelCalls = invocation.modelCalls;
      return _modelCalls.length > 0
        ? { ...(isRecord(result) ? result : {}), _modelCalls }
        : undefined;
    } finally {
      this.#hearing.length = 0;
      this.messages.turnEnded();
      await this.effects.finish();
    }
  }

  hear(event: HostEvent): Promise<unknown> {
    const ctx = Object.create(this.#ctx, { caller: { value: event.caller } }) as Context;
    const heard = this.#callListeners(ctx, event);
    this.#hearing.push(heard);
    return heard;
  }

  async reconfigure(event: HostEvent): Promise<void> {
    const { host, agent } = this;
    const changes = mergeDifference(host.config, event.config ?? host.config);
    const { inTurn } = event.payload as { inTurn?: boolean };
    if (inTurn) Object.assign(host, { config: event.config, settings: event.settings });
    else this.#begin(event);
    if (Object.keys(changes).length === 0) return;

    this.configHistory.push({ timestamp: event.ts, changes });
    if (this.configHistory.length > KEPT_CONFIG_CHANGES) this.configHistory.shift();
    const heard = Promise.resolve(agent.base?.onConfigChange(this.#ctx, changes));
    if (inTurn) this.#hearing.push(heard);
    await heard.finally(() => this.effects.finish());
  }

  async idle(event: HostEvent): Promise<boolean> {
    this.#begin(event);
    try {
      return (await this.agent.base?.onIdleTimeout(this.#ctx)) !== false;
    } finally {
      await this.effects.finish();
    }
  }

  async close(event: HostEvent): Promise<void> {
    this.#begin(event);
    const { reason } = event.payload as { reason: CloseReason };
    try {
      await this.loop.close();
      for (const method of this.agent.onClose) await method(this.#ctx, reason);
    } finally {
      await this.effects.finish();
    }
  }

  #begin(event: HostEvent): void {
    this.invocation = new Invocation(event.id, event.caller);
    this.#state?.tracker.initializers.forget();
    if (event.metadata) this.host.session.metadata = event.metadata;
    if (event.config) Object.assign(this.host, { config: event.config, settings: event.settings });
  }

  #dispatch(event: HostEvent): unknown {
    const { id, type, ts, from, payload } = event;
    const { base, onEvent } = this.agent;
    const method = findByName(onEvent, event);
    const plain: Event = { id, type, ts, from, payload };

    if (this.listeners.for(event)) {
      return this.#callListeners(this.#ctx, event).then(() => method?.(plain, this.#ctx));
    }
    if (method) return method(plain, this.#ctx);
    if (this.loop.isRunning) {
      return this.loop.push({ id, type, timestamp: ts, source: from, data: payload });
    }
    if (base && type === USER_MESSAGE) return base.onMessage(this.#ctx, payload as AgentInput);
    if (type === STEER && isRecord(payload) && typeof payload.text === "string") {
      // The reply that it was meant for has just ended, so it is the user's next message.
      this.messages.addWhole(this.invocation.nextMessageId(), "user", payload.text);
      const input: AgentInput = { text: payload.text, attachments: [], runConfig: {} };
      return this.#dispatch({ ...event, type: USER_MESSAGE, payload: input });
    }
    throw namedError(
      "UnhandledEventError",
      `Nothing handles "${type}" events. Add this.on("${type}", …) or @OnEvent.`,
    );
  }

  async #callListeners(ctx: Context, event: HostEvent): Promise<void> {
    for (const listener of this.listeners.for(event) ?? []) await listener(ctx, event.payload);
  }

  #sharedKeys(): string[] {
    return [...(this.agent.State?.shared ?? [])];
  }

  #hydrate(): Hydrated {
    const takePatch = (): PatchOperation[] => state.tracker.takePatch();
    const state = hydrate(this.agent.State, this.host.state, {
      maxBytes: this.host.stateLimitBytes,
      fillDefaults: this.host.state?.writtenByOtherCode ?? false,
      onChange: () => {
        this.#stateChanged = true;
        this.effects.stateChanged(takePatch);
      },
    });
    return state;
  }

  #openState(): Hydrated {
    const state = (this.#state = this.#hydrate());
    const data = state.rewritten ? (state.deltaState.snapshot() as JsonObject) : undefined;
    const { version } = state;
    this.effects.send({ kind: "state.open", version, shared: this.#sharedKeys(), data });
    if (!this.host.resuming) delete this.host.state;
    return state;
  }

  #undoStartingChanges(): void {
    const { state, stateAfterStart } = this.host;
    const json = stateAfterStart ?? (this.#stateChanged ? state?.json : undefined);
    if (json) this.state.tracker.restore(JSON.parse(json) as JsonObject);
    delete this.host.state;
    delete this.host.stateAfterStart;
    delete this.host.resuming;
  }
}
