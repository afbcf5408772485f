import { randomBytes } from "node:crypto";
import { statSync } from "node:fs";
import path from "node:path";
import { expect, it } from "vitest";
import { patched } from "../../src/protocol/patch.js";
import { callerAgent, chatPath, payloadOf, refusalOf } from "../access/support.js";
import { agentFolder, onMessage } from "../support/server.js";
import { messagesOf, ofType } from "../support/wire.js";
import { HAS_PRLIMIT, serveCapped } from "./support.js";

const INPUTS = `${chatPath()}/inputs`;
/** A hand-written bundle, which sends the outputs that it is given. */
const SENDER = `globalThis.__handlers = {
    async send({ payload }, { endpoints, auth }) {
      for (const output of payload) {
        await fetch(endpoints.send, { method: "POST", headers: auth, body: JSON.stringify(output) });
      }
    } };`;

it("holds a hand-written bundle to the limit on state, and keeps the old state", async () => {
  const { manifest } = await callerAgent();
  const limits = { ...manifest.limits, stateBytes: 8000 };
  const { operator } = await serveCapped({ manifest: { ...manifest, limits }, code: SENDER });
  const failureOf = async (...payload) =>
    (await operator.turn({ type: "send", payload })).at(-1).errorType;
  const state = async () => (await operator.call("GET", `${chatPath()}/state`)).body.state;
  const open = (list) => ({ kind: "state.open", version: 1, shared: ["list"], data: { list } });
  const change = (op, path, value?) => ({ kind: "state.patch", patch: [{ op, path, value }] });
  const push = (length) => change("add", "/list/-", "x".repeat(length));

  expect(await failureOf(open(["x".repeat(9000)]))).toBe("StateLimitError");
  expect(await failureOf(open([]), push(7000))).toBeUndefined();
  expect(await failureOf(push(2000))).toBe("StateLimitError");
  expect(await state()).toEqual({ list: ["x".repeat(7000)] });
  const rewrites = Array(20).fill(change("replace", "/list/0", "y".repeat(7900)));
  expect(await failureOf(...rewrites)).toBeUndefined();

  for (let round = 0; round < 3; round++) {
    expect(await failureOf(...Array(100).fill(push(50)))).toBe("StateLimitError");
    await failureOf(change("remove", "/list/1"));
  }
  expect(JSON.stringify(await state()).length).toBeLessThanOrEqual(9000);
  expect(await failureOf(change("remove", "/list/0"), push(5000))).toBeUndefined();
});

it("refuses a write to a full cubby, and an input to a full queue", async () => {
  const source = onMessage(`
    if (input.text === "wait") return sleep(60_000);
    const cubby = ctx.cubby("data");
    await cubby.exec("CREATE TABLE t (bytes)");
    const endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
    const error = await cubby.exec(endless + " INSERT INTO t SELECT randomblob(999) FROM n").catch(String);
    await ctx.emit("result", [error, await cubby.query("SELECT count(*) AS rows FROM t")]);`);
  const config = { cubbies: [{ alias: "data" }], limits: { cubbyBytes: 2 ** 20, queueLength: 2 } };
  const user = await (await serveCapped(agentFolder(source, config))).user("a");
  expect(payloadOf(await user.turn("fill"), "result")).toEqual([
    expect.stringContaining("cubbyBytes"),
    [{ rows: 0 }],
  ]);

  const answers = [];
  for (let count = 0; count < 4; count++)
    answers.push(await user.call("POST", INPUTS, { text: "wait" }));
  expect(answers.map(({ status }) => status)).toEqual([202, 202, 202, 429]);
  expect(answers[3].body.code).toBe("QueueFull");
});

it("bounds the bytes of one user's waiting inputs, over all their sessions", async () => {
  // One long sleep would park the turn, and its branch's inputs would leave memory.
  const server = await serveCapped(agentFolder(onMessage("for (;;) await sleep(1000);")));
  const [user, other] = [await server.user("a"), await server.user("b")];
  const large = { text: "x".repeat(8_000_000) };
  const send = async (caller, sessionId, input) =>
    (await caller.call("POST", `${chatPath(sessionId)}/inputs`, input)).status;
  for (const sessionId of ["s0", "s1"]) await send(user, sessionId, { text: "wait" });

  for (let count = 0; count < 8; count++) {
    expect(await send(user, `s${count % 2}`, large)).toBe(202);
  }
  expect(await send(user, "s2", large)).toBe(429);
  expect(await send(user, "s2", { text: "small" })).toBe(202);
  expect(await send(other, "other", large)).toBe(202);
});

it.runIf(HAS_PRLIMIT)("refuses work while the disk is full, loses none, and recovers", async () => {
  const server = await serveCapped(await callerAgent());
  const user = await server.user("a");
  await user.turn("before");
  const log = statSync(path.join(server.data, "dormer.db-wal"));
  server.setLimit("fsize", log.size + 100_000);

  const accepted = ["before"];
  let input;
  for (;;) {
    input = { text: randomBytes(9000).toString("hex"), inputId: `input-${accepted.length}` };
    const answer = await user.call("POST", INPUTS, input);
    if (answer.status !== 202) {
      expect(refusalOf(answer)).toBe("503 Unavailable");
      break;
    }
    accepted.push(input.text);
  }
  const metadata = { large: "x".repeat(60_000) };
  const refusal = await user.call("POST", "/sessions", { metadata });
  expect([refusal.status, refusal.body.title]).toEqual([503, expect.stringMatching(/disk/)]);
  expect((await user.call("GET", "/sessions")).body).toHaveLength(1);

  server.setLimit("fsize", "unlimited");
  await user.turn(input);
  accepted.push(input.text);
  await server.crash();
  const events = await user.events();
  expect(messagesOf(events).map(({ text }) => text)).toEqual(accepted);
  expect(ofType(events, "caller")).toHaveLength(accepted.length);
});

it("fails a turn whose calls' results pile up past their limit, and runs the next", async () => {
  const source = onMessage(`
    for (let count = 0; count < Number(input.text); count++) {
      await ctx.cubby("data").query("SELECT hex(zeroblob(5000))");
    }`);
  const config = { cubbies: [{ alias: "data" }], limits: { outputBytes: 50_000 } };
  const user = await (await serveCapped(agentFolder(source, config))).user("a");
  expect((await user.turn("12")).at(-1)).toMatchObject({
    errorType: "OutputLimitError",
    errorMessage: expect.stringContaining("more than 100000 bytes"),
  });
  expect((await user.turn("9")).at(-1).errorType).toBeUndefined();
});

it("keeps the log and the state in step when a shared patch applies only in part", async () => {
  const { manifest } = await callerAgent();
  const server = await serveCapped({ manifest, code: SENDER });
  const send = async (...payload) =>
    (await server.operator.turn({ type: "send", payload })).at(-1).errorType;
  const state = async () => (await server.operator.call("GET", `${chatPath()}/state`)).body.state;
  const patch = (...patch) => ({ kind: "state.patch", patch });
  const add = (path, value) => ({ op: "add", path, value });

  const open = { kind: "state.open", version: 1, shared: ["list"], data: { list: [] } };
  expect(await send(open, patch(add("/list/-", []), add("/list/0/-", 1)))).toBeUndefined();
  expect(await send(patch(add("/list/0/-", 2), add("/list/5/-", 3)))).toBe("PatchError");
  expect(await send(patch(add("/list/-", 4)))).toBeUndefined();
  const before = await state();
  await server.crash();
  expect(await state()).toEqual(before);
  const deltas = ofType(await server.operator.events(), "STATE_DELTA");
  expect(deltas.map(({ patch }) => patch).reduce(patched, {})).toEqual(before);
  expect(before.list.at(-1)).toBe(4);
});
