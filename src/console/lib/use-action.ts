import { useCallback, useState } from "react";

export interface Action {
  /** Starts `work`, and keeps its failure in `error`. */
  run: (work: () => Promise<unknown>) => void;
  isBusy: boolean;
  error?: Error;
}

export function useAction(): Action {
  const [progress, setProgress] = useState<Omit<Action, "run">>({ isBusy: false });
  const run = useCallback((work: () => Promise<unknown>) => {
    setProgress({ isBusy: true });
    work().then(
      () => setProgress({ isBusy: false }),
      (error: Error) => setProgress({ isBusy: false, error }),
    );
  }, []);
  return { ...progress, run };
}
