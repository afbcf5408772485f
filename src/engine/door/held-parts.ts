/** The content that one instance has sent ahead, until the call that it belongs to comes. */
import { isRecord } from "../../protocol/json.js";

export class HeldParts {
  /** Base64, by the key of the call that brought it. */
  readonly #parts = new Map<string, string>();
  #chars = 0;

  constructor(private readonly maxChars: number) {}

  /** A turn cannot send more than the limit, so only parts that were given up are pushed out. */
  add(key: string, data: string): void {
    this.#take(key);
    this.#parts.set(key, data);
    this.#chars += data.length;
    for (const oldest of this.#parts.keys()) {
      if (this.#chars <= this.maxChars) return;
      this.#take(oldest);
    }
  }

  /** Gives the effect with its whole content, and lets go of the parts. */
  join(effect: EffectWithParts): unknown {
    const parts = effect.parts.map((key) => this.#take(String(key)));
    if (parts.includes(undefined)) {
      throw new Error("The start of this content is gone, as the turn that sent it was stopped.");
    }
    const field = effect.kind === "fetch" ? "body" : "data";
    return { ...effect, [field]: [...parts, effect[field]].join("") };
  }

  #take(key: string): string | undefined {
    const data = this.#parts.get(key);
    this.#parts.delete(key);
    this.#chars -= data?.length ?? 0;
    return data;
  }
}

type EffectWithParts = Record<string, unknown> & { parts: unknown[] };

export function hasParts(effect: unknown): effect is EffectWithParts {
  return isRecord(effect) && Array.isArray(effect.parts);
}
