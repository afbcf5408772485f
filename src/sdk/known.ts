/** What `dormer typegen` fills in from `dormer.config.ts`. While one is empty, any name compiles. */
/* eslint-disable @typescript-eslint/no-empty-object-type */
import type { BuiltInEventTypes, KnownEventTypes } from "./events.js";
import type { ModelHandle } from "./models.js";

export interface KnownCubbies {}
export interface KnownModels {}
export interface KnownSettings {}

type FilledOr<Known, Loose> = [keyof Known] extends [never] ? Loose : Known;

export type CubbyAlias = keyof FilledOr<KnownCubbies, Record<string, unknown>>;

/** The usual alias is spelled out, so that it compiles under `noUncheckedIndexedAccess`. */
export type Models = Readonly<
  FilledOr<KnownModels, { llm: ModelHandle } & Record<string, ModelHandle>>
>;

export type Settings = Readonly<FilledOr<KnownSettings, Record<string, unknown>>>;

/** The types that the agent declares itself. */
export type DeclaredEventType = Exclude<keyof KnownEventTypes, keyof BuiltInEventTypes>;

/** What follows the type in `ctx.emit` and `ctx.publish`. */
export type PayloadArguments<Type extends string> = Type extends DeclaredEventType
  ? unknown extends KnownEventTypes[Type]
    ? [payload?: unknown]
    : [payload: KnownEventTypes[Type]]
  : [payload?: unknown];
