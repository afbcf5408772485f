/** Content of over a megabyte crosses to and from the server in parts. */
import { createHash, randomBytes } from "node:crypto";
import { describe, expect, it } from "vitest";
import { testAgent } from "../../src/testing/index.js";
import { replying, sleep, start } from "./support.js";

const API = "https://api.example.com/upload";
const SENT_PART = 3 * 2 ** 18;
const LARGE = new Uint8Array(randomBytes(2 * 2 ** 20 + 5));

const digestOf = (bytes) => createHash("sha256").update(bytes).digest("hex");
const digestBody = async (request) =>
  new Response(digestOf(new Uint8Array(await request.arrayBuffer())));

/** Each sends the bytes to the server, and gives the digest of what arrived. */
const trips = {
  async "a file"(ctx, bytes) {
    return digestOf(await ctx.files.read(await ctx.files.write("large", bytes)));
  },
  async "a sandbox's file"(ctx, bytes) {
    const box = await ctx.sandboxes.open("work");
    await box.writeFile("large", bytes);
    return digestOf(await box.readFile("large"));
  },
  async "a request's body"(_ctx, body) {
    const headers = { "Idempotency-Key": crypto.randomUUID() };
    return (await fetch(API, { method: "POST", body, headers })).text();
  },
};

it("waits for a turn that reads a file of many parts", async () => {
  const agent = await start(
    replying(async (ctx, { attachments }) => `${(await ctx.files.read(attachments[0])).length}`),
  );
  const attachments = [{ name: "large", data: new Uint8Array(10_000_000) }];
  expect((await agent.send("Read it", { attachments })).text).toBe("10000000");
});

describe.each(Object.entries(trips))("%s", (_, trip) => {
  it("arrives whole, at each size around a part's", async () => {
    const Agent = replying((ctx, { text }) => trip(ctx, LARGE.subarray(0, Number(text))));
    const agent = await start(Agent, { fetch: digestBody });
    for (const size of [0, SENT_PART, SENT_PART + 1, 2 ** 20, 2 * SENT_PART, LARGE.length]) {
      expect((await agent.send(String(size))).text).toBe(digestOf(LARGE.subarray(0, size)));
    }
  });

  it("is not mixed up with the same bytes, sent at the same time", async () => {
    const zeros = new Uint8Array(3 * SENT_PART);
    const Agent = replying(async (ctx) => {
      const digests = await Promise.all([trip(ctx, zeros), trip(ctx, zeros)]);
      return digests.join();
    });
    const agent = await start(Agent, { fetch: digestBody });
    expect((await agent.send("go")).text).toBe([digestOf(zeros), digestOf(zeros)].join());
  });

  it("is the same after a crash at any commit, beside a stream", async () => {
    const Agent = replying(async (ctx) => {
      const stream = async () => {
        for (let tick = 0; tick < 3; tick++) await Promise.all([ctx.emit("tick", tick), sleep(30)]);
      };
      const [digest] = await Promise.all([trip(ctx, LARGE), stream()]);
      await ctx.ask("Go on?");
      return digest;
    });
    const { agent, crashes, identical } = await testAgent(Agent, {
      fetch: digestBody,
      crashAtEveryCommit: async (agent) => {
        await agent.send("go");
        await agent.advance("1s");
        await agent.answer("yes");
      },
    });
    expect(crashes).toBeGreaterThan(1);
    expect(identical).toBe(crashes);
    expect(agent.messages.at(-1).text).toBe(digestOf(LARGE));
  });

  it("does not keep a sleeping turn from hearing its Stop", async () => {
    const Agent = replying(async (ctx) => {
      await trip(ctx, LARGE);
      await ctx.ask("Go on?").catch(() => (ctx.state.wasStopped = true));
    });
    const agent = await start(Agent, { fetch: digestBody });
    await agent.send("go");
    await agent.advance("1h");
    await agent.stop();
    expect(agent.state.wasStopped).toBe(true);
  });
});

it("stores what the bytes were when the write was made", async () => {
  const agent = await start(
    replying(async (ctx) => {
      const bytes = LARGE.slice();
      const box = await ctx.sandboxes.open("work");
      const writes = Promise.all([ctx.files.write("a", bytes.buffer), box.writeFile("a", bytes)]);
      bytes.fill(0);
      const [file] = await writes;
      return [digestOf(await ctx.files.read(file)), digestOf(await box.readFile("a"))].join();
    }),
  );
  expect((await agent.send("go")).text).toBe([digestOf(LARGE), digestOf(LARGE)].join());
});

it("lets no call on a sandbox overtake a large write", async () => {
  const agent = await start(
    replying(async (ctx) => {
      const [one, other] = [await ctx.sandboxes.open("work"), await ctx.sandboxes.open("work")];
      const [, first, , second] = await Promise.all([
        one.writeFile("a", LARGE),
        other.readFile("a"),
        other.writeFile("a", "small"),
        one.readFile("a", "utf8"),
      ]);
      return `${digestOf(first)} ${second}`;
    }),
  );
  expect((await agent.send("go")).text).toBe(`${digestOf(LARGE)} small`);
});

it("knows a large form again in a replay, though its boundary is new", async () => {
  const agent = await start(
    replying(async (ctx) => {
      const body = new FormData();
      body.set("file", new Blob([LARGE]));
      await fetch(API, { method: "POST", body });
      return ctx.ask("Go on?");
    }),
    { fetch: digestBody },
  );
  await agent.send("go");
  await agent.crash();
  expect((await agent.answer("yes")).text).toBe("yes");
  expect(agent.fetches).toHaveLength(1);
});
