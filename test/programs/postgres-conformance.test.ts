import { beforeAll } from "vitest";
import { describeStore } from "../store/conformance.js";
import { emptied, openNode, usePostgres } from "../store/postgres-fixtures.js";

const postgres = usePostgres({ fsync: "off" });
let url;

// Its order of text is a language's, which the store must not follow.
beforeAll(async () => {
  url = await postgres.createDatabase("LOCALE_PROVIDER icu ICU_LOCALE 'en-US' TEMPLATE template0");
});

describeStore("PostgreSQL", async () => openNode(await emptied(url)));
