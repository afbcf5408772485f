import { createContext, runInContext } from "node:vm";
import { describe, expect, it } from "vitest";
import { buildAgent } from "../../src/build/build.js";
import { agentFolder, onMessage, serve } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { conversation } from "../support/wire.js";
import { ECHO, report, start, stateful } from "./fixtures.js";

async function evaluate(expression) {
  const { chat } = await start(onMessage(report(expression)));
  return (await chat.turn()).emitted[0];
}

describe("an agent's globals", () => {
  it("are never shared between conversations, nor are its module's variables", async () => {
    const { open } = await start(
      `
      const seen = [];
      ${onMessage(`
        seen.push(input.text);
        globalThis.count = (globalThis.count ?? 0) + 1;
        ctx.config.list.push(input.text);
        await ctx.emit("seen", [seen, globalThis.count, ctx.config.list]);`)}`,
      { config: { list: [] } },
    );
    await open("a").turn("a1");
    expect((await open("b").turn("b1")).emitted).toEqual([[["b1"], 1, ["b1"]]]);
    expect((await open("a").turn("a2")).emitted[0].slice(0, 2)).toEqual([["a1", "a2"], 2]);
  });

  it("include the Web's", async () => {
    const names = `fetch console URL URLSearchParams crypto TextEncoder TextDecoder setTimeout
      setInterval queueMicrotask structuredClone AbortController AbortSignal Headers Request
      Response FormData Blob ReadableStream atob performance Intl context`.split(/\s+/);
    const missing = `${JSON.stringify(names)}.filter((name) => globalThis[name] === undefined)`;
    expect(await evaluate(missing)).toEqual([]);
  });

  it("include none of Node's", async () => {
    const kinds = await evaluate(`[
      typeof process, typeof Buffer, typeof global, typeof setImmediate,
      typeof globalThis.process, typeof globalThis.require, typeof globalThis.Buffer,
    ]`);
    expect(new Set(kinds)).toEqual(new Set(["undefined"]));
  });

  it("have what the language has of late", async () => {
    const results = await evaluate(`(async () => {
      const disposed = [];
      {
        await using _resource = { async [Symbol.asyncDispose]() { disposed.push("async"); } };
        using stack = new DisposableStack();
        stack.defer(() => disposed.push("sync"));
      }
      const doubled = Iterator.from([1, 2]).map((n) => n * 2).toArray();
      return [disposed, doubled, new Uint8Array([1]).toBase64(), new Map().getOrInsert("a", 1)];
    })()`);
    expect(results).toEqual([["sync", "async"], [2, 4], "AQ==", 1]);
  });

  it("make no code from strings", async () => {
    expect(await evaluate(`new Function("return 1")()`)).toMatch(/^EvalError/);
  });

  it("pass the checks that libraries make of realms", async () => {
    const checks = await evaluate(`({
      parsed: Object.getPrototypeOf(JSON.parse("{}")) === Object.prototype,
      fetched: (await Response.json({}).json()).constructor === Object,
      cloned: structuredClone([{}])[0] instanceof Object,
      input: input.constructor === Object && input.attachments instanceof Array,
      result: (await ctx.history()) instanceof Array,
      encoded: new TextEncoder().encode("a") instanceof Uint8Array,
      digest: (await crypto.subtle.digest("SHA-256", new Uint8Array())) instanceof ArrayBuffer,
      date: new Date() instanceof Date && structuredClone(new Date()) instanceof Date,
      dateConstructor: new Date().constructor === Date,
      dateSubclass: new (class extends Date {})(5).getTime() === 5,
      signal: new AbortController().signal instanceof AbortSignal,
      timeout: AbortSignal.any([AbortSignal.timeout(1)]) instanceof AbortSignal,
      error: (await fetch("nonsense").catch((error) => error)) instanceof TypeError,
      self: self === globalThis && globalThis.Date === Date && globalThis.fetch === fetch,
    })`);
    expect(checks).toMatchObject({ parsed: true });
    expect(Object.keys(checks).filter((name) => !checks[name])).toEqual([]);
  });

  it("take a polyfill that is assigned to globalThis and then used by its bare name", async () => {
    const { chat } = await start(`
      globalThis.polyfilled ??= () => "works";
      ${onMessage(report("polyfilled()"))}`);
    expect((await chat.turn()).emitted).toEqual(["works"]);
  });
});

describe("the bundle contract", () => {
  it("runs a hand-written bundle that uses only context.endpoints", async () => {
    const { manifest } = (await buildAgent(agentFolder(ECHO))).bundle;
    const code = `
      const post = (url, body, headers = globalThis.context.auth) =>
        fetch(url, { method: "POST", headers, body: JSON.stringify(body) });
      globalThis.__handlers = {
        async user_message(event, { endpoints }) {
          const messageId = event.id + "-reply";
          await post(endpoints.send, { kind: "message.start", messageId, role: "assistant" });
          await post(endpoints.send, { kind: "message.text", messageId, text: event.payload.text });
          const { value } = await (await post(endpoints.call, { kind: "history" })).json();
          const { status } = await post(endpoints.emit, { type: "unsigned" }, {});
          await post(endpoints.publish, { type: "ack", payload: [value.length, status] });
        },
        async nonsense(event, { endpoints }) { await post(endpoints.send, { kind: "nonsense" }); },
      };`;
    const chat = conversation(await serve({ manifest, code }));
    expect(await chat.turn("hello")).toMatchObject({ said: ["hello"], emitted: [[1, 401]] });
    expect((await chat.attempt({ type: "nonsense" })).outcome).toMatch(/nonsense/);
    expect((await chat.turn("again")).said).toEqual(["again"]);
  });

  it("runs a built bundle on a host that offers endpoints and no port", async () => {
    const host = await upstream({
      "/send": (response) => response.end("{}"),
      "/call": (response) => response.end('{"value":"blue"}'),
    });
    const source = stateful(
      {},
      `ctx.state.count += 1; await ctx.publish("ack", [await ctx.ask("Colour?"), ctx.settings]);`,
    );
    const context = {
      agentId: "agent",
      session: { id: "s", branchId: "main", userId: "u", metadata: {} },
      config: {},
      settings: { tone: "dry" },
      stateLimitBytes: 1000,
      endpoints: { send: `${host.url}/send`, call: `${host.url}/call` },
      auth: { authorization: "Bearer host" },
    };
    const globals = createContext({ context, fetch, queueMicrotask });
    runInContext((await buildAgent(agentFolder(source))).bundle.code, globals);

    const caller = { kind: "user", id: "u", claims: {} };
    const event = { id: "run", ts: 0, from: "user", caller, payload: { text: "hi" } };
    await globals.__handlers.__start({ ...event, type: "__start" }, context);
    await globals.__handlers.__other({ ...event, type: "user_message" }, context);
    expect(host.requests.map(({ body }) => JSON.parse(body))).toMatchObject([
      { kind: "state.open", data: { count: 0 } },
      { kind: "state.patch", patch: [{ path: "/count", value: 1 }] },
      { kind: "clarification", question: "Colour?" },
      { kind: "publish", type: "ack", payload: ["blue", { tone: "dry" }] },
    ]);
    expect(host.requests[0].headers.authorization).toBe("Bearer host");
  });

  it("names the author's line when a module throws as it loads", async () => {
    const folder = agentFolder(`\nthrow new Error("bad module");\n${ECHO}`);
    await expect(serve(folder)).rejects.toThrow(/bad module[^]*src\/index\.ts:2/);
  });
});
