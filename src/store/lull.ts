/** The longest that a commit is put off while more keeps joining it. */
const MAX_WAIT_MS = 4;

/**
 * Calls `commit` after the first pass of the event loop that does not raise `gathered`. A pass
 * accepts only one connection, so without this a crowd that arrives together gets a sync each.
 */
export function afterLull(gathered: () => number, now: () => number, commit: () => void): void {
  const deadline = now() + MAX_WAIT_MS;
  let seen = 0;
  const check = (): void => {
    if (gathered() <= seen || now() >= deadline) return commit();
    seen = gathered();
    setImmediate(check);
  };
  setImmediate(check);
}
