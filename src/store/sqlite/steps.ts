/** Nothing else runs while SQLite does, so large work is cut into steps of a few milliseconds. */
export const STEP_BYTES = 2 ** 20;
