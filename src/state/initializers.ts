/**
 * Makes `(state.items ??= []).push(item)` work. An assignment stores a copy, but the expression's
 * value is the original, so the push would be lost. A container that is assigned to the last key that
 * was read and found missing is therefore watched, and its changes are passed on to the copy.
 */
import type { JsonObject, JsonValue } from "../protocol/json.js";
import { type Container, isContainer } from "./containers.js";
import { copyJson } from "./copy-json.js";
import { objectEdits } from "./edits.js";
import { StateValueError } from "./errors.js";
import { type StateNode, nodeOfProxy } from "./node.js";
import { editMembers, splice } from "./writes.js";

/** An older one is let go: code that still holds it is rare, and each costs time at every read. */
const MAX_WATCHED = 16;
/** One that starts larger is no initial value. One that grows larger is checked only on saving. */
const CHEAP_CHARS = 4096;

interface Initializer {
  original: Container;
  copy: StateNode;
  /** What both were when they last agreed. */
  json: string;
  isKept?: boolean;
}

export class Initializers {
  private watched: Initializer[] = [];
  /** The latest one, until the state is next touched. */
  private fresh: Initializer | undefined;
  private missNode: StateNode | undefined;
  private missKey = "";

  /** Call it before each read or write of the state. */
  beforeAccess(isRoot: boolean): void {
    if (this.watched.length === 0) return;
    const { fresh } = this;
    this.fresh = undefined;
    if (fresh) this.passOn(fresh);
    if (!isRoot) return;
    for (const initializer of this.watched) {
      if (initializer.json.length <= CHEAP_CHARS) this.passOn(initializer);
    }
  }

  missed(node: StateNode, key: string): void {
    this.missNode = node;
    this.missKey = key;
  }

  wasJustMissed(node: StateNode, key: string): boolean {
    return this.missNode === node && this.missKey === key;
  }

  watch(original: Container, copy: StateNode): void {
    this.missNode = undefined;
    const json = JSON.stringify(copy.raw);
    if (json.length > CHEAP_CHARS || holdsState(original)) return;
    const passing = this.watched.filter(({ isKept }) => !isKept);
    if (passing.length === MAX_WATCHED) {
      this.passOn(passing[0]!);
      this.watched = this.watched.filter((other) => other !== passing[0]);
    }
    this.fresh = { original, copy, json };
    this.watched.push(this.fresh);
  }

  passOnAll(): void {
    for (const initializer of this.watched) this.passOn(initializer);
  }

  /** Those watched so far outlast `forget`: a field set while starting may hold them. */
  keep(): void {
    for (const initializer of this.watched) initializer.isKept = true;
  }

  forget(): void {
    if (this.watched.length > 0) this.watched = this.watched.filter(({ isKept }) => isKept);
    this.fresh = this.missNode = undefined;
  }

  private passOn(initializer: Initializer): void {
    const { original, copy, json } = initializer;
    try {
      const current = copyJson(original, copy.locate());
      initializer.json = JSON.stringify(current);
      if (initializer.json === json) return;
      if (JSON.stringify(copy.raw) !== json) {
        throw new StateValueError(
          copy.locate(),
          "be changed both through the state and through the value that was assigned to it",
          "After assigning, read it back from the state, and change that.",
        );
      }
      if (Array.isArray(copy.raw)) updateItems(copy, current as JsonValue[]);
      else editMembers(copy, objectEdits(copy.raw, current as JsonObject));
    } catch (error) {
      // Reported once, rather than at every later read.
      this.watched = this.watched.filter((other) => other !== initializer);
      throw error;
    }
  }
}

/** Leaves the unchanged items where they are, so that references to them stay live. */
function updateItems(node: StateNode, items: JsonValue[]): void {
  const stored = node.raw as JsonValue[];
  const differs = (item: JsonValue, index: number): boolean =>
    JSON.stringify(item) !== JSON.stringify(items[index]);
  const start = stored.some(differs) ? stored.findIndex(differs) : stored.length;
  splice(node, start, stored.length - start, items.slice(start));
}

/** Such a value changes whenever the state does, and its copy must not follow. */
function holdsState(value: unknown): boolean {
  return (
    isContainer(value) &&
    (nodeOfProxy(value) !== undefined || Object.values(value).some(holdsState))
  );
}
