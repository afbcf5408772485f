/** Random work, compared after every step with plain objects. */
import * as fc from "fast-check";
import pg from "pg";
import { it, onTestFinished } from "vitest";
import { openPostgresStore } from "../../src/store/postgres/index.js";
import { anyStep } from "../store/model-steps.js";
import { simulate } from "../store/model.js";
import { emptied, usePostgres } from "../store/postgres-fixtures.js";

const postgres = usePostgres({ fsync: "off" });

/** It strikes late in a commit, when the branches' rows have been written. */
const FULL_DISK = `
CREATE OR REPLACE FUNCTION dormer.fill() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN RAISE disk_full USING MESSAGE = 'the disk is full'; END $$;
CREATE TRIGGER fill AFTER INSERT ON dormer.segments FOR EACH ROW EXECUTE FUNCTION dormer.fill()`;

function postgresAt(url, admin) {
  let store;
  let joins = 0;
  return {
    async open() {
      const id = `node ${++joins}`;
      store = await openPostgresStore({ url, node: () => id });
      await admin.query("DELETE FROM dormer.nodes");
      await admin.query("INSERT INTO dormer.nodes (id, expires_at) VALUES ($1, now())", [id]);
      return store;
    },
    setFull: (isFull) => admin.query(isFull ? FULL_DISK : "DROP TRIGGER fill ON dormer.segments"),
    // The store holds back no write, so there is nothing that a crash could lose.
    crash: () => store.close(),
  };
}

it("agrees with a simple model through packing, full disks and new nodes", async () => {
  const url = await postgres.createDatabase();
  const admin = new pg.Client(url);
  await admin.connect();
  onTestFinished(() => admin.end());
  const steps = fc.array(anyStep, { maxLength: 80, size: "max" });
  const property = fc.property(steps, async (steps) => {
    const { store } = await simulate(postgresAt(await emptied(url), admin), steps);
    await store.close();
  });
  await fc.assert(property, { seed: 1, numRuns: 6, endOnFailure: true });
});
