import { expect, it } from "vitest";
import { placeMethods } from "../../src/cluster/placement.js";
import { Procedures } from "../../src/cluster/procedures.js";
import { Router } from "../../src/cluster/router.js";

it("refuses inputs while a crowd of them waits for leases, and then takes them again", async () => {
  const database = Promise.withResolvers();
  const held = new Set();
  const leases = {
    has: (name) => held.has(name),
    keep: () => () => {},
    take: ({ name }) => database.promise.then(() => held.add(name) && "node"),
  };
  const node = { member: { id: "node", leases, membership: { isCertain: true } } };
  const conversations = { submit: async (_address, { text }) => text };
  // Placing only wraps the other methods, and this test calls none of them.
  const anything = () =>
    new Proxy({}, { get: (_, name) => (name === "constructor" ? Object : anything()) });
  const engine = new Proxy({ conversations }, { get: (own, name) => own[name] ?? anything() });
  const parts = { engine, keys: {}, tokens: {}, logs: {} };
  placeMethods(new Procedures(node, new Router(node)), parts, {});

  const submit = (n) => conversations.submit({ sessionId: `s${n % 100}` }, { text: n });
  const waiting = Array.from({ length: 10_000 }, (_, n) => submit(n));
  await expect(submit(0)).rejects.toMatchObject({ code: "Overloaded" });

  database.resolve();
  expect(await Promise.all(waiting)).toEqual([...waiting.keys()]);
  expect(await submit(1)).toBe(1);
});
