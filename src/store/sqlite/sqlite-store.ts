/** The `Store` interface over one connection. Start with tail.ts to see how a commit is kept. */
import type { Store } from "../store.js";
import { Core } from "./core.js";
import type { Database } from "./driver.js";
import { branchMethods } from "./methods/branches.js";
import { logMethods } from "./methods/logs.js";
import { evalMethods, usageMethods } from "./methods/measures.js";
import { sessionMethods } from "./methods/sessions.js";
import { sharedMethods } from "./methods/shared.js";
import { userMethods } from "./methods/users.js";
import type { FoldLimits } from "./tail.js";

export function sqliteStore(database: Database, limits: FoldLimits, onClosed?: () => void): Store {
  return storeOver(new Core(database, limits), onClosed);
}

export function storeOver(core: Core, onClosed?: () => void): Store {
  let closing: Promise<void> | undefined;
  return {
    ...sessionMethods(core),
    ...branchMethods(core),
    ...logMethods(core),
    ...sharedMethods(core),
    ...usageMethods(core),
    ...evalMethods(core),
    ...userMethods(core),
    close: () => (closing ??= core.close().then(onClosed)),
  };
}
