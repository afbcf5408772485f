import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { custom, record, SCOPE } from "./fixtures.js";
import { scriptedServer } from "./scripted-server.js";

const LOG = Array.from({ length: 12 }, (_, index) => custom(index + 1));
const place = fc.integer({ min: 0, max: LOG.length - 1 });

/** True to the log, but perhaps repeated, overlapping or after a gap. */
const slice = fc
  .tuple(place, place)
  .map(([from, count]) => ({ first: from + 1, events: LOG.slice(from, from + count) }));

const junk = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.array(fc.constantFrom(null, 1, "x", [])));
const misshapen = fc.oneof(
  fc.record({ events: junk, notices: junk, replies: junk, other: junk }, { requiredKeys: [] }),
  fc.record({ first: place, events: fc.array(fc.constantFrom(null, 1, "x", [], {})) }),
  fc.record({ opened: junk }),
);
const text = fc.oneof(
  { weight: 3, arbitrary: slice.map((frame) => JSON.stringify({ type: "BATCH", ...frame })) },
  misshapen.map((frame) => JSON.stringify({ type: "BATCH", ...frame })),
  fc.json({ maxDepth: 1 }),
  fc.string(),
);

describe.each(["sse", "websocket"])("over %s", (transport) => {
  it("hears each event once and in order, among repeats, gaps and garbage", async () => {
    const check = async (texts) => {
      const server = await scriptedServer(transport);
      const client = server.client();
      const heard = record(client);
      await client.start(SCOPE);
      const { stream } = server;
      server.log.push(...LOG);
      for (const one of texts) stream.write(one);
      stream.send({ first: 1, events: LOG });

      await new Promise((resolve) =>
        client.on("note", ({ payload }) => payload === LOG.length && resolve(0)),
      );
      client.abort();
      expect(heard.events).toMatchObject(LOG);
      expect(heard.errors).toEqual([]);
    };
    const samples = await fc.sample(fc.array(text, { minLength: 1, maxLength: 5 }), {
      seed: 3,
      numRuns: 150,
    });
    // Together, because most of a case's time is the wait before it reconnects.
    await Promise.all(samples.map(check));
  });
});
