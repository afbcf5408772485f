import { openSqliteStore } from "../../src/store/sqlite/index.js";
import { describeStore } from "./conformance.js";
import { FOLD_AT_ONCE, openParts, temporaryFolder } from "./sqlite-fixtures.js";

describeStore("SQLite in a folder", () => openSqliteStore({ directory: temporaryFolder() }));
describeStore("SQLite in memory", () => openSqliteStore({ memory: true }));
describeStore("SQLite that folds at once", async () => openParts(":memory:", FOLD_AT_ONCE).store);
