import { type ReactNode, useEffect, useState } from "react";

/** A drag passes many events, and the server need not read the state at each. */
const SETTLE_MS = 80;

interface ScrubberProps {
  /** Undefined follows the end of the log. */
  at: number | undefined;
  last: number;
  onChange: (at: number | undefined) => void;
}

export function Scrubber({ at, last, onChange }: ScrubberProps): ReactNode {
  const [dragged, setDragged] = useState<number>();
  const shown = Math.min(dragged ?? at ?? last, last);
  useEffect(() => setDragged(undefined), [at]);
  useEffect(() => {
    if (dragged === undefined) return undefined;
    const timer = setTimeout(() => onChange(dragged), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [dragged]);

  return (
    <div className="scrubber">
      <div className="row">
        <span className="grow">
          After event <strong>{shown}</strong> of {last}
        </span>
        <button disabled={at === undefined} onClick={() => onChange(undefined)}>
          Latest
        </button>
      </div>
      <input
        type="range"
        aria-label="Event"
        min={0}
        max={last}
        value={shown}
        onChange={({ target }) => setDragged(target.valueAsNumber)}
      />
    </div>
  );
}
