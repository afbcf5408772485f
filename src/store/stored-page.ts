/** A cubby's page as it is kept. Each is compressed alone, so that it can be read alone. */
import { setImmediate as nextPass } from "node:timers/promises";
import { constants, deflateRawSync, inflateRawSync } from "node:zlib";
import type { Page } from "./store.js";

export interface StoredPage {
  page: number;
  deflated: Uint8Array;
}

export function deflatePage(bytes: Uint8Array): Uint8Array {
  return deflateRawSync(bytes, { level: constants.Z_BEST_SPEED });
}

export function deflatePages(pages: Page[]): StoredPage[] {
  return pages.map(([page, bytes]) => ({ page, deflated: deflatePage(bytes) }));
}

export function inflatePage({ page, deflated }: StoredPage): Page {
  return [page, inflateRawSync(deflated)];
}

/** Compressing this many holds other work up for a few milliseconds. */
export const PAGES_PER_STEP = 128;

export function inSteps<Item>(pages: Item[]): Item[][] {
  return Array.from({ length: Math.ceil(pages.length / PAGES_PER_STEP) }, (_, step) =>
    pages.slice(step * PAGES_PER_STEP, (step + 1) * PAGES_PER_STEP),
  );
}

export async function deflateInSteps(pages: Page[]): Promise<StoredPage[]> {
  const stored: StoredPage[] = [];
  for (const some of inSteps(pages)) {
    if (stored.length > 0) await nextPass();
    stored.push(...deflatePages(some));
  }
  return stored;
}
