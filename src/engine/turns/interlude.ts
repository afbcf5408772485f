/**
 * Runs an instance's hooks between turns: `onConfigChange`; or, before it sleeps, `onIdleTimeout`
 * and then `onShutdown` or `@OnClose`. They have no journal, so a crash skips them.
 */
import { Hook } from "../../protocol/contract.js";
import type { ErrorInfo, Outcome } from "../../protocol/errors.js";
import { type Driver, type Instance, errorText, hookEvent } from "../agents/instance.js";
import { idAt } from "../log/ids.js";
import { HOOK_TAG } from "../log/journal.js";
import { SYSTEM } from "../principal.js";

/** Inputs wait for the hooks, so they get only this long. */
const HOOK_LIMIT_MS = 10_000;

let hookCount = 0;

export class Interlude implements Driver {
  deadline = Infinity;
  #hook: string = Hook.idle;

  constructor(
    private readonly instance: Instance,
    private readonly onDone: () => void,
  ) {}

  start(): void {
    const { closeReason, hasCurrentConfig } = this.instance;
    if (closeReason) this.#call(Hook.close);
    else this.#call(hasCurrentConfig ? Hook.idle : Hook.config);
  }

  onEnded(outcome: Outcome): void {
    const { instance } = this;
    if (outcome.error) this.#report(outcome.error);
    if (this.#hook === Hook.close) return this.#finish();
    if (this.#hook === Hook.config) {
      instance.driver = undefined;
      instance.branch.transcript.closeOpenMessages(undefined);
      return this.onDone();
    }

    const hasInput = instance.branch.log.ledger.queue.some(
      ({ agentId }) => agentId === instance.agentId,
    );
    const staysAwake = hasInput || (!outcome.error && outcome.value === false);
    if (instance.closeReason || !staysAwake) return this.#call(Hook.close);
    instance.driver = undefined;
    instance.lastUsedAt = instance.branch.services.clock.now();
    this.onDone();
  }

  onLost(error: ErrorInfo): void {
    this.#report(error);
    this.#finish();
  }

  onDeadline(): void {
    this.onLost({ name: "TimeoutError", message: `It took more than ${HOOK_LIMIT_MS} ms.` });
  }

  #call(hook: string): void {
    const { instance } = this;
    const { log, services } = instance.branch;
    const now = services.clock.now();
    this.#hook = hook;
    this.deadline = now + HOOK_LIMIT_MS;
    const tag = `${HOOK_TAG}${(++hookCount).toString(36)}`;
    const id = `${idAt(log.key, log.head.position)}-${tag}`;
    const payload = { reason: instance.closeReason ?? "idle_timeout" };
    const event = hookEvent(id, hook, now, SYSTEM.caller, payload);
    if (hook === Hook.config) event.config = instance.branch.configFor(instance.deployment).config;
    instance.begin(this, { tag, seed: services.newSeed(`${hook} ${now}`), now }, hook, event);
  }

  #report(error: ErrorInfo): void {
    this.instance.report(
      "error",
      `${this.#hook === Hook.config ? "In onConfigChange" : "While going to sleep"}: ${errorText(error)}`,
    );
  }

  #finish(): void {
    const { branch } = this.instance;
    this.instance.drop();
    branch.calls.release(this.instance);
    branch.transcript.closeOpenMessages(undefined);
    this.onDone();
  }
}
