/** `@OnEvent`, `@OnStart` and `@OnClose`, as standard or as legacy (experimental) decorators. */
import { Hook, eventTypeProblem } from "../protocol/contract.js";
import type { Event, KnownEventTypes } from "./events.js";
import type { DeclaredEventType } from "./known.js";

/** A handler's name in the bundle's table, and the method that serves it. */
export type Binding = readonly [handler: string, method: PropertyKey];

const BINDINGS = Symbol.for("dormer.bindings");

interface Bound {
  [BINDINGS]?: readonly Binding[];
}

export interface AgentMethodDecorator<Method = (...args: never[]) => unknown> {
  (method: Method, context: ClassMethodDecoratorContext<never>): void;
  (prototype: object, name: string | symbol, descriptor: { value?: Method }): void;
}

/** The method must take the payload that the type's schema describes, if it has one. */
type EventDecorator<Type> = Type extends DeclaredEventType
  ? unknown extends KnownEventTypes[Type]
    ? AgentMethodDecorator
    : AgentMethodDecorator<(event: Event<KnownEventTypes[Type]>, ctx: never) => unknown>
  : AgentMethodDecorator;

/** Works bare, as `@OnStart`, and called, as `@OnStart()`. */
export interface HookDecorator extends AgentMethodDecorator {
  (): AgentMethodDecorator;
}

/** The decorated methods of an agent, its base classes' first. */
export function bindingsOf(agent: object): readonly Binding[] {
  return (agent as Bound)[BINDINGS] ?? [];
}

function addBinding(owner: object, binding: Binding): void {
  // A new list, because the inherited one belongs to the base class.
  const value = [...bindingsOf(owner), binding];
  Object.defineProperty(owner, BINDINGS, { value, configurable: true });
}

function bindTo(handler: string): AgentMethodDecorator {
  return (target: object, where: ClassMethodDecoratorContext<never> | string | symbol) => {
    const isLegacy = typeof where !== "object";
    if (isLegacy ? typeof target === "function" : where.static || where.private) {
      throw new TypeError("A handler cannot be a static or #private method.");
    }
    if (isLegacy) return addBinding(target, [handler, where]);
    where.addInitializer(function (this: object) {
      addBinding(this, [handler, where.name]);
    });
  };
}

function hookDecorator(handler: string): HookDecorator {
  const decorator = bindTo(handler);
  return ((...args: Parameters<AgentMethodDecorator> | []) =>
    args.length === 0 ? decorator : decorator(...args)) as HookDecorator;
}

/** The method is called as `(event, ctx)` for each input of this type. */
export function OnEvent<Type extends keyof KnownEventTypes | (string & {})>(
  type: Type,
): EventDecorator<Type> {
  const problem = eventTypeProblem(type);
  if (problem) throw new TypeError(`@OnEvent needs a type, as in @OnEvent("ping"). ${problem}`);
  return bindTo(type) as EventDecorator<Type>;
}

/** The method is called as `(ctx)` on waking. */
export const OnStart: HookDecorator = hookDecorator(Hook.start);

/** The method is called as `(ctx, reason)` before the instance sleeps. A crash skips it. */
export const OnClose: HookDecorator = hookDecorator(Hook.close);
