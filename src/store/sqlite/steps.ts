/** Nothing else runs while SQLite does, so large work is cut into steps of a few milliseconds. */
import { setImmediate as nextPass } from "node:timers/promises";
import type { Page } from "../store.js";
import { type StoredPage, deflatePage } from "../stored-page.js";

export const STEP_BYTES = 2 ** 20;
/** Fewer bytes than other steps, because each page is also compressed. */
const PAGES_PER_STEP = 128;

export function inSteps(pages: Page[]): Page[][] {
  return Array.from({ length: Math.ceil(pages.length / PAGES_PER_STEP) }, (_, step) =>
    pages.slice(step * PAGES_PER_STEP, (step + 1) * PAGES_PER_STEP),
  );
}

export async function deflateInSteps(pages: Page[]): Promise<StoredPage[]> {
  const stored: StoredPage[] = [];
  for (const some of inSteps(pages)) {
    if (stored.length > 0) await nextPass();
    for (const [page, bytes] of some) stored.push({ page, deflated: deflatePage(bytes) });
  }
  return stored;
}
