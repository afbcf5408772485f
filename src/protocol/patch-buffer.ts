import type { PatchOperation } from "./json.js";

/**
 * Collects a patch. Within an unbroken stretch of `replace` operations with primitive values,
 * those on one path merge: the first keeps its position and takes the last one's value.
 *
 * Nothing else merges. That makes the result the same wherever the operations were cut into
 * batches on the way, so a replayed turn can be compared with the original.
 */
export class PatchBuffer {
  readonly operations: PatchOperation[] = [];
  /** Where each path of the current stretch is in `operations`. */
  private stretch: Map<string, number> | undefined;

  push(operation: PatchOperation): void {
    if (!replacesWithPrimitive(operation)) {
      this.stretch = undefined;
      this.operations.push(operation);
      return;
    }
    this.stretch ??= new Map();
    const position = this.stretch.get(operation.path);
    if (position === undefined) {
      this.stretch.set(operation.path, this.operations.length);
      this.operations.push(operation);
    } else {
      this.operations[position] = operation;
    }
  }
}

function replacesWithPrimitive(operation: PatchOperation): boolean {
  if (operation.op !== "replace") return false;
  return operation.value === null || typeof operation.value !== "object";
}
