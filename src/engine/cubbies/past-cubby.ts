import type { Branch } from "../branch.js";
import type { CubbyState } from "../log/records.js";
import { BranchCubby } from "./branch-cubby.js";

/** A branch's cubby as it was when the open turn began, in a cache file of its own. Only for reads. */
export class PastCubby extends BranchCubby {
  constructor(
    branch: Branch,
    name: string,
    private readonly state: CubbyState,
  ) {
    super(branch, name, `${name}/past`);
  }

  protected override readState(): CubbyState {
    return this.state;
  }
}
