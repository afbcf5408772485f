/** Calls between members in one process, where a test can make a single statement fail. */
import { randomBytes } from "node:crypto";
import { setImmediate as nextPass, setTimeout as sleep } from "node:timers/promises";
import { afterAll, afterEach, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { Declined, Unanswered } from "../../src/cluster/calls.js";
import { sessionLease } from "../../src/cluster/lease-names.js";
import { Link } from "../../src/cluster/link.js";
import { Member } from "../../src/cluster/member.js";
import { Router } from "../../src/cluster/router.js";
import { openPostgresStore } from "../../src/store/postgres/index.js";
import { queryOnce, startPostgres } from "../support/postgres.js";
import { until } from "../support/wire.js";

let postgres;
beforeAll(async () => (postgres = await startPostgres()));
afterAll(() => postgres.close());
afterEach(() => vi.restoreAllMocks());

const never = () => new Promise(() => {});

async function join(url, name) {
  const node = { served: [], heard: [], hasLapsed: false, serve: async () => {} };
  const member = new Member({ url, name }, "secret", {
    serve(procedure) {
      node.served.push(procedure);
      return node.serve();
    },
    hear: (news) => node.heard.push(news),
    lapsed: () => (node.hasLapsed = true),
    beat() {},
    expelled() {},
  });
  onTestFinished(() => member.close());
  await member.membership.joinFirstTime(undefined);
  return Object.assign(node, { member, id: member.id });
}

async function startMembers(count) {
  const url = await postgres.createDatabase();
  await (await openPostgresStore({ url, node: () => "" })).close();
  const nodes = await Promise.all(Array.from({ length: count }, (_, n) => join(url, `node ${n}`)));
  await Promise.all(nodes.map(({ member }) => member.membership.renew()));
  return { nodes, query: (sql) => queryOnce(url, sql) };
}

/** `around` is given each statement of this node that matches, and runs it or not. */
function intercept({ id }, method, pattern, around) {
  const original = Link.prototype[method];
  return vi.spyOn(Link.prototype, method).mockImplementation(function (text, values) {
    const run = () => original.call(this, text, values);
    return this.node === id && pattern.test(text) ? around(run) : run();
  });
}

const fail = () => Promise.reject(new Error("The connection was cut."));
const POSTING = /INSERT INTO mail/;
const COLLECTING = /UPDATE mail/;

it("a call to a node that has gone fails, though mail to another never lets up", async () => {
  const [a, b, c] = (await startMembers(3)).nodes;
  const news = { kind: "head", branchKey: "key", head: 1 };
  intercept(a, "query", POSTING, (run) => {
    a.member.mail.send(b.id, news);
    return run();
  });
  c.serve = never;
  let failure;
  a.member.calls.make(c.id, "slow", []).catch((error) => (failure = error));
  await until(() => c.served.length > 0);
  await c.member.leave();
  await expect.poll(() => failure, { timeout: 5000 }).toBeInstanceOf(Unanswered);
});

it("a call that was begun does not pass for unseen because it was posted twice", async () => {
  const { nodes, query } = await startMembers(2);
  const [a, b] = nodes;
  b.serve = never;
  const cut = intercept(a, "query", POSTING, async (run) => {
    cut.mockRestore();
    await run();
    await until(async () => (await query("SELECT FROM dormer.mail")).length === 0);
    await b.member.leave();
    return fail();
  });
  await expect(a.member.calls.make(b.id, "write", [])).rejects.toBeInstanceOf(Unanswered);
  expect(b.served).toEqual(["write"]);
});

it("a call that a node collects just as it leaves can be made again", async () => {
  const [a, b] = (await startMembers(2)).nodes;
  b.serve = () => Promise.reject(new Declined());
  let leaving;
  intercept(b, "query", COLLECTING, async (run) => {
    const parcels = await run();
    if (parcels.length === 0) return parcels;
    leaving = b.member.leave();
    await Promise.race([leaving, sleep(500)]);
    return parcels;
  });

  await expect(a.member.calls.make(b.id, "write", [])).rejects.toBeInstanceOf(Declined);
  await leaving;
});

it("a call that was never collected can be made again, however slowly it is taken back", async () => {
  const { nodes, query } = await startMembers(2);
  const [a, b] = nodes;
  await b.member.mail.stopCollecting();
  intercept(a, "query", /WITH recalled/, async (run) => {
    const parcels = await run();
    await a.member.membership.renew();
    await a.member.mail.collect();
    await nextPass();
    return parcels;
  });
  const failure = a.member.calls.make(b.id, "write", []).catch((error) => error);
  await until(async () => (await query("SELECT FROM dormer.mail")).length === 1);
  await b.member.leave();

  expect(await failure).toBeInstanceOf(Declined);
});

it("a call does not wait for ever for a node that lives but cannot answer", async () => {
  const [a, b] = (await startMembers(2)).nodes;
  intercept(b, "query", POSTING, fail);
  let failure;
  a.member.calls.make(b.id, "read", []).catch((error) => (failure = error));
  await until(() => b.served.length > 0);
  a.member.calls.failUnless(new Set([b.id]), performance.now() + 600_000);
  await nextPass();
  expect(failure).toMatchObject({ code: "Unavailable" });
});

it("a large message goes in statements that are all small, and keeps its place", async () => {
  const [a, b] = (await startMembers(2)).nodes;
  const sizes = [];
  intercept(b, "query", COLLECTING, async (run) => {
    const parcels = await run();
    sizes.push(parcels.reduce((sum, { body }) => sum + body.length, 0));
    return parcels;
  });
  const sent = [1, 20 * 2 ** 20, 2].map((size) => ({ kind: "head", bytes: randomBytes(size) }));
  for (const message of sent) a.member.mail.send(b.id, message);
  await until(() => b.heard.length === sent.length);
  expect(b.heard.every(({ bytes }, index) => bytes.equals(sent[index].bytes))).toBe(true);
  expect(Math.max(...sizes)).toBeLessThan(9 * 2 ** 20);
});

it("a large call that a dead node never collected can be made again", async () => {
  const [a, b] = (await startMembers(2)).nodes;
  b.member.membership.stop();
  intercept(b, "query", COLLECTING, fail);
  const call = a.member.calls.make(b.id, "upload", [randomBytes(3 * 2 ** 20)]);
  await expect(call).rejects.toBeInstanceOf(Declined);
});

it("calls that are refused during an outage are not kept, and made after it", async () => {
  const [a, b] = (await startMembers(2)).nodes;
  const lease = sessionLease("s");
  await b.member.leases.take(lease);
  const router = new Router(a);
  const call = (name) => router.run({ name, leaseFor: () => lease, isRepeatable: () => false }, []);
  await call("before");

  const outage = ["query", "urgently"].map((method) => intercept(a, method, /./, fail));
  // Or else it would remove the first one's row.
  const removal = vi.spyOn(b.member.membership, "renew").mockResolvedValue();
  await until(() => a.hasLapsed);
  await expect(call("during")).rejects.toThrow();
  for (const spy of outage) spy.mockRestore();
  await a.member.mail.flush();
  await b.member.mail.collect();
  removal.mockRestore();
  expect(b.served).toEqual(["before"]);
});

it("a dead node is removed even where its connections may not be ended", async () => {
  const [a, b] = (await startMembers(2)).nodes;
  intercept(a, "urgently", /pg_terminate_backend/, fail);
  await b.member.close();
  await expect.poll(() => a.member.membership.others.size, { timeout: 8000 }).toBe(0);
});

it("gets all the answers of a node that has left, however far behind it is", async () => {
  const [a, b] = (await startMembers(2)).nodes;
  const large = randomBytes(30 * 2 ** 20);
  b.serve = async () => large;
  let catchUp;
  const behind = new Promise((resolve) => (catchUp = resolve));
  intercept(a, "query", COLLECTING, (run) => behind.then(run));
  const call = a.member.calls.make(b.id, "download", []);
  await until(() => b.served.length > 0);
  await b.member.calls.answered();
  await b.member.leave();

  await until(() => a.member.membership.others.size === 0);
  catchUp();
  expect(large.equals(await call)).toBe(true);
});
