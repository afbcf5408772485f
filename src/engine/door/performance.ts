import type { Outcome } from "../../protocol/errors.js";
import type { Instance } from "../agents/instance.js";
import type { CubbyState } from "../log/records.js";
import type { Turn } from "../turns/turn.js";

/** The branch as it was, for a read that stands for an earlier turn's. */
export interface Rewound {
  position: number;
  cubby: CubbyState | undefined;
  /** What the call came to before, if it was made. */
  first: Outcome | undefined;
}

/** One call being carried out, with what its performer may ask of the door. */
export interface Performance {
  readonly instance: Instance;
  readonly key: string;
  /** The turn that the instance is running, if any. */
  readonly turn: Turn | undefined;
  readonly signal: AbortSignal;
  readonly isAborted: boolean;
  /** An earlier attempt began this call, and was cut off before its result was stored. */
  readonly wasCut: boolean;
  /** False while a replay has yet to repeat what is in the log. A new write is then a divergence. */
  readonly mayWrite: boolean;
  readonly rewound?: Rewound;
  /** Throws unless it may write. */
  checkWrite(): void;
  /** Journals that the call changes something, so that a replay must make it too. */
  noteWrite(): void;
  /** Journals that the call has begun, for one that may or may not turn out to write. */
  noteStart(): void;
}
