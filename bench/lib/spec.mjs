// What every agent under test stores and sends. Shared by the servers and the checks.

export const TOKENS_PER_TURN = 500;
export const PACED_TOKENS = 100;
export const PACE_MS = 20;
export const ITEM_COUNT = 5000;
export const SQL_WINDOW = 10;

/** The i-th token of a streamed reply: always 5 characters. */
export const token = (i) => `t${String(i).padStart(3, "0")} `;

/** 175 characters of seeded letters, so that the big state does not compress to nothing. */
export function itemText(seed) {
  let x = Math.imul(seed + 1, 2654435761) | 1;
  const codes = [];
  while (codes.length < 175) {
    x ^= x << 13;
    x ^= x >>> 17;
    x ^= x << 5;
    codes.push(97 + ((x >>> 0) % 26));
  }
  return String.fromCharCode(...codes);
}

/** The big state's initial items: about 1 MB as JSON. */
export const initialItems = () =>
  Array.from({ length: ITEM_COUNT }, (_, id) => ({ id, rev: 0, text: itemText(id) }));

/** Calls `emit` with each token at a model's pace, catching up when it has fallen behind. */
export async function emitPaced(emit) {
  const start = Date.now();
  for (let i = 0; i < PACED_TOKENS; i++) {
    await new Promise((resolve) =>
      setTimeout(resolve, Math.max(0, start + PACE_MS * (i + 1) - Date.now())),
    );
    await emit(token(i));
  }
}
