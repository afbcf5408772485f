import { readFileSync } from "node:fs";
import path from "node:path";
import { expect, it } from "vitest";
import { Database } from "../../src/store/sqlite/driver.js";
import { onMessage } from "../support/server.js";
import { itOnSqlite } from "../support/stores.js";
import { ofType } from "../support/wire.js";
import { start } from "./fixtures.js";

const PROSE = readFileSync(new URL("../../ARCHITECTURE.md", import.meta.url), "utf8");
const TOKENS = PROSE.replace(/\s+/g, " ").match(/ ?[^ ]{1,4}/g);
const SESSIONS = 20;

// Reading the history commits the log, so each token has a commit of its own, as a model's does.
const SLOW_WRITER = onMessage(`
  const [from, to] = input.text.split(" ").map(Number);
  const message = await ctx.sendMessage();
  for (const token of ${JSON.stringify(TOKENS)}.slice(from, to)) {
    await message.streamToken(token);
    await ctx.history({ limit: 1 });
  }`);

/** Free pages are left out: recent commits pass through them, and later ones use them again. */
async function bytesInUse(server) {
  let bytes;
  await server.restart(() => {
    const database = new Database(path.join(server.data, "dormer.db"));
    ({ bytes } = database.get(`SELECT (page_count - freelist_count) * page_size AS bytes
      FROM pragma_page_count, pragma_freelist_count, pragma_page_size`));
    database.close();
  });
  return bytes;
}

for (const count of [20, 150]) {
  itOnSqlite(`stores a reply of ${count} slow tokens in 3x its text plus 2 KB`, async () => {
    const { server, open } = await start(SLOW_WRITER);
    const before = await bytesInUse(server);
    const runs = await Promise.all(
      Array.from({ length: SESSIONS }, (_, n) => open(`s${n}`).turn(`${n * 99} ${n * 99 + count}`)),
    );
    for (const { events } of runs) expect(ofType(events, "TEXT_DELTA")).toHaveLength(count);
    const textBytes = Buffer.byteLength(runs.flatMap(({ said }) => said).join(""));
    expect((await bytesInUse(server)) - before).toBeLessThan(3 * textBytes + SESSIONS * 2048);
  });
}

it("resumes exactly from a cursor inside such a reply, once it has been compressed", async () => {
  const { server, chat } = await start(SLOW_WRITER);
  const live = await chat.listen("ws");
  const runId = await chat.send("0 200");
  await live.heardEnd(runId);
  await server.restart();
  for (const { sequenceNumber } of ofType(live.frames, "TEXT_DELTA").filter(
    (_, n) => n % 20 === 0,
  )) {
    const resumed = await chat.listen("sse", `?after=${sequenceNumber}`);
    await resumed.heardEnd(runId);
    expect(resumed.frames).toEqual(live.frames.slice(sequenceNumber));
  }
});
