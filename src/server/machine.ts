/** What this machine offers a server. `dormer serve` and `dormer doctor` report it. */
import { bubblewrapPrefix } from "../executor/confinement.js";

export function confinementProblem(): string | undefined {
  if (bubblewrapPrefix().length > 0) return undefined;
  return (
    "Agents run without bubblewrap, so only Node's own checks confine them. Deploy only code " +
    "that you trust, or use Linux with bubblewrap installed and user namespaces allowed."
  );
}
