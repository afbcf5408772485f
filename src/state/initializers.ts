/**
 * Makes `(state.items ??= []).push(item)` work. An assignment stores a copy, but the expression's
 * value is the original, so the push would be lost. A container that is assigned to the last key that
 * was read and found missing is therefore watched, and its changes are passed on to the copy.
 */
import type { Container } from "./containers.js";
import { copyJson } from "./copy-json.js";
import { StateValueError } from "./errors.js";
import type { StateNode } from "./node.js";
import { matches, outlineOf, repeatChanges } from "./outline.js";

/** An older one is let go: code that still holds it is rare, and each costs time at every read. */
const MAX_WATCHED = 16;
/** One that starts larger is no initial value. */
const CHEAP_CHARS = 4096;
/** One that grows larger is checked at each read until this much was checked in vain. */
const CHECKED_CHARS = 2 ** 22;

interface Initializer {
  original: Container;
  copy: StateNode;
  /** What each was when they last agreed. */
  outline: unknown;
  json: string;
  checkedChars: number;
  isKept?: boolean;
  /** The original may hold a part of the state that leads back to it. */
  isPassingOn?: boolean;
}

export class Initializers {
  private watched: Initializer[] = [];
  private missNode: StateNode | undefined;
  private missKey = "";

  /** Call it before each read or write of a node's members. */
  beforeAccess(node: StateNode): void {
    for (const initializer of this.watched) {
      const size = initializer.json.length;
      if (size <= CHEAP_CHARS) {
        // `console.log` looks behind the proxies, at whatever was reached from the root.
        if (!node.parent || node.isWithin(initializer.copy)) this.passOn(initializer);
      } else if (node.isWithin(initializer.copy) && mayHaveChanged(initializer)) {
        initializer.checkedChars += size;
        this.passOn(initializer);
      }
    }
  }

  /** Call it before a node's data is read whole, from behind its proxy. */
  beforeCopy(node: StateNode): void {
    this.beforeAccess(node);
    for (const initializer of this.watched) {
      if (initializer.copy.isWithin(node)) this.passOn(initializer);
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
    if (json.length > CHEAP_CHARS) return;
    const passing = this.watched.filter(({ isKept }) => !isKept);
    if (passing.length === MAX_WATCHED) {
      this.passOn(passing[0]!);
      this.watched = this.watched.filter((other) => other !== passing[0]);
    }
    this.watched.push({ original, copy, outline: outlineOf(original), json, checkedChars: 0 });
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
    this.missNode = undefined;
  }

  private passOn(initializer: Initializer): void {
    const { original, copy, outline, json } = initializer;
    if (initializer.isPassingOn || matches(original, outline)) return;
    initializer.isPassingOn = true;
    try {
      // Validated whole, so that a refused change leaves nothing of itself.
      copyJson(original, copy.locate());
      if (JSON.stringify(copy.raw) !== json) {
        throw new StateValueError(
          copy.locate(),
          "be changed both through the state and through the value that was assigned to it",
          "After assigning, read it back from the state, and change that.",
        );
      }
      repeatChanges(original, outline as Container, copy);
      initializer.outline = outlineOf(original);
      initializer.json = JSON.stringify(copy.raw);
      initializer.checkedChars = 0;
      initializer.isPassingOn = false;
    } catch (error) {
      // Reported once, rather than at every later read.
      this.watched = this.watched.filter((other) => other !== initializer);
      throw error;
    }
  }
}

/** Reading all of a long list must not compare all of it for each item. */
function mayHaveChanged({ original, outline, checkedChars }: Initializer): boolean {
  if (checkedChars < CHECKED_CHARS) return true;
  return Array.isArray(original) && original.length !== (outline as unknown[]).length;
}
