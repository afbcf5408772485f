/**
 * A version is `<lineage>.<checksum>.<last rowid>`. The lineage hashes every change so far, so two
 * caches at one version also agree on what the next checkpoint must hold. The checksum covers the
 * whole file, so a rebuild is checked against damaged, missing and misplaced changes alike.
 */
import { flat } from "../protocol/flat.js";
import { EMPTY_CUBBY } from "../protocol/sql.js";
import { Page } from "./page.js";

export const LINEAGE_CHARACTERS = 16;
const EMPTY_PAGE_CRC = new Page().crc;

export interface Version {
  lineage: string;
  /** The page count plus each page's `checksumTerm`, in 32 bits: a write updates only its share. */
  checksum: number;
  lastInsertRowid: bigint;
}

/** Zero for a page of zeros, which is what a page that was never written holds. */
export function checksumTerm(number: number, page: Page): number {
  return Math.imul(page.crc ^ EMPTY_PAGE_CRC, 2 * number + 1);
}

export function formatVersion({ lineage, checksum, lastInsertRowid }: Version): string {
  return flat(lineage, ".", (checksum >>> 0).toString(16), ".", lastInsertRowid);
}

export function parseVersion(version: string): Version {
  if (version === EMPTY_CUBBY) return { lineage: "", checksum: 0, lastInsertRowid: 0n };
  const [lineage = "", checksum = "", rowid = ""] = version.split(".");
  return { lineage, checksum: parseInt(checksum, 16) | 0, lastInsertRowid: BigInt(rowid) };
}
