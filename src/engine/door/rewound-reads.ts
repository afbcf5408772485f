/**
 * A replay runs on a new instance, so it must refill the fields that earlier turns had filled, and
 * perhaps kept up to date. The nearest thing to what they left there is what the branch then held.
 */
import type { Outcome } from "../../protocol/errors.js";
import type { RecordedScope } from "../log/journal.js";
import type { Flight } from "./flight.js";
import type { Rewound } from "./performance.js";

/** Call it for each call of a replay. It gives what the call must read, if it is such a read. */
export function rewindFor(
  flight: Flight,
  recorded: RecordedScope,
  first: Outcome | undefined,
): Rewound | undefined {
  const { call, key, turn } = flight;
  const attempt = turn!.attempt!;
  const rewind = attempt.rewind!;
  const cubby = branchCubbyOf(flight);
  const label = recorded.intents.get(key);
  if (cubby && label && recorded.tag === turn!.journal.turn.tag) rewind.passWrite(cubby);

  const isRead = call.kind === "sql" ? cubby && call.wantsRows : call.kind === "history";
  const standsForEarlier = attempt.isMuted
    ? turn!.rewindsStart && !label
    : attempt.replay?.isBehind && label === undefined;
  if (!isRead || !standsForEarlier) return undefined;
  attempt.hasRewoundStart ||= attempt.isMuted;
  return { position: rewind.position, cubby: cubby ? rewind.cubby(cubby) : undefined, first };
}

function branchCubbyOf({ call, instance }: Flight): string | undefined {
  if (call.kind !== "sql") return undefined;
  const { id, cubbies } = instance.deployment.manifest;
  const declared = cubbies.find(({ alias }) => alias === call.alias);
  return declared?.scope === "branch" ? `${id}/${call.alias}` : undefined;
}
