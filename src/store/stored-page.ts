/** A cubby's page as it is kept. Each is compressed alone, so that it can be read alone. */
import { constants, deflateRawSync, inflateRawSync } from "node:zlib";
import type { Page } from "./store.js";

export interface StoredPage {
  page: number;
  deflated: Uint8Array;
}

export function deflatePage(bytes: Uint8Array): Uint8Array {
  return deflateRawSync(bytes, { level: constants.Z_BEST_SPEED });
}

export function inflatePage({ page, deflated }: StoredPage): Page {
  return [page, inflateRawSync(deflated)];
}
