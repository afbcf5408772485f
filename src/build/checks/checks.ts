import type { Check } from "./check.js";
import { declaredCubbies, declaredModels, declaredPublishes } from "./declared.js";
import { duplicateHandlers, literalEventTypes, reservedResultKey } from "./handlers.js";

/** By the name of their lint rule. */
export const CHECKS: Record<string, { description: string; check: Check }> = {
  "literal-event-type": {
    description: "Require a string literal in @OnEvent",
    check: literalEventTypes,
  },
  "no-duplicate-handlers": {
    description: "Disallow two methods of a class for one event type",
    check: duplicateHandlers,
  },
  "declared-cubbies": {
    description: "Require each cubby to be in dormer.config.ts",
    check: declaredCubbies,
  },
  "declared-models": {
    description: "Require each model to be in dormer.config.ts",
    check: declaredModels,
  },
  "declared-publishes": {
    description: "Require each published type to be in dormer.config.ts",
    check: declaredPublishes,
  },
  "no-model-calls": {
    description: "Disallow setting the reserved key _modelCalls",
    check: reservedResultKey,
  },
};

/** A file that has none of these words passes every check, so a build need not parse it. */
export const TELLING_WORDS = /OnEvent|cubby|models|reply|publish|_modelCalls/;
