/**
 * A term is a fact that a session can be found by: that it exists, its owner, or one entry of its
 * metadata. Terms are hashed, so a long value costs no more than a short one.
 */
import { hash } from "node:crypto";
import type { Metadata } from "../protocol/resources.js";
import { metadataText } from "./store.js";

export const EVERY_SESSION = "";
/** 132 bits. */
const TERM_LENGTH = 22;
/** How many of a term's sessions are passed over to judge how rare it is. */
export const SAMPLE_SIZE = 200;

function term(...parts: string[]): string {
  return hash("sha256", JSON.stringify(parts), "base64").slice(0, TERM_LENGTH);
}

export function termsOf(facts: { userId?: string; metadata?: Metadata }): string[] {
  const entries = Object.entries(facts.metadata ?? {});
  const terms = entries.map(([name, value]) => term(name, metadataText(value)));
  return facts.userId === undefined ? terms : [term(facts.userId), ...terms];
}
