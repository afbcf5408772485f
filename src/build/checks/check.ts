/** What a check is. The build and the lint plugin run the same ones. */
import type { AgentManifest } from "../../protocol/manifest.js";
import type { Node, Syntax } from "./syntax.js";

/** The names that an agent's config declares. Without `publishes`, it may publish any type. */
export interface Declarations {
  cubbies: string[];
  models: string[];
  publishes?: string[];
}

export interface Surroundings {
  /** Nothing, for a file outside any agent's folder. Reading them may be slow. */
  declarations(): Declarations | undefined;
}

export interface Finding {
  node: Node;
  message: string;
}

export type Check = (syntax: Syntax, surroundings: Surroundings) => Iterable<Finding>;

export function declarationsOf({ cubbies, models, publishes }: AgentManifest): Declarations {
  return { cubbies: cubbies.map(({ alias }) => alias), models: Object.keys(models), publishes };
}
