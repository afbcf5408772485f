import type { JsonObject, JsonValue } from "../protocol/json.js";

export type Container = JsonObject | JsonValue[];
/** A number in an array, a string in an object. */
export type Key = string | number;

const ARRAY_INDEX = /^(0|[1-9]\d*)$/;
const MAX_ARRAY_LENGTH = 2 ** 32 - 1;

export function isContainer(value: unknown): value is Container {
  return typeof value === "object" && value !== null;
}

/** Whether `value` is an array where `container` is one, and an object where it is not. */
export function isSameKind(container: Container, value: unknown): value is Container {
  return isContainer(value) && Array.isArray(container) === Array.isArray(value);
}

export function isArrayIndex(key: string): boolean {
  return ARRAY_INDEX.test(key) && Number(key) < MAX_ARRAY_LENGTH;
}

export function ownMember(container: Container, key: Key): JsonValue | undefined {
  return Object.hasOwn(container, key) ? (container as JsonObject)[key] : undefined;
}
