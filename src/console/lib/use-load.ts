import { useCallback, useEffect, useState } from "react";

export interface Loading<Data> {
  /** The last that loaded. It stays while the next is on its way. */
  data?: Data;
  error?: Error;
  reload: () => void;
}

/** Calls `load` whenever one of `keys` changes, and every `everyMs` while the tab is in view. */
export function useLoad<Data>(
  load: () => Promise<Data>,
  keys: unknown[],
  everyMs?: number,
): Loading<Data> {
  const [result, setResult] = useState<{ data?: Data; error?: Error }>({});
  const [round, setRound] = useState(0);
  const reload = useCallback(() => setRound((count) => count + 1), []);

  useEffect(() => {
    let isCurrent = true;
    let timer: ReturnType<typeof setTimeout>;
    async function run(): Promise<void> {
      try {
        const data = await load();
        if (isCurrent) setResult({ data });
      } catch (error) {
        if (isCurrent) setResult(({ data }) => ({ data, error: error as Error }));
      }
      wait();
    }
    function wait(): void {
      if (!isCurrent || everyMs === undefined) return;
      timer = setTimeout(() => (document.hidden ? wait() : void run()), everyMs);
    }
    void run();
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [...keys, round, everyMs]);

  return { ...result, reload };
}
