import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { dormer } from "../cli/processes.js";
import { ADMIN_KEY, bearer, startServe } from "../operations/serving.js";
import { ADD, LIST, cacheFiles, withCubbies } from "../server/cubbies-support.js";
import { ECHO, asking } from "../server/fixtures.js";
import { queryOnce, startPostgres } from "../support/postgres.js";
import { agentFolder, onMessage } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { permission, request, until } from "../support/wire.js";
import { SECRET, chatOn, startNodes } from "./nodes.js";

let postgres;
beforeAll(async () => (postgres = await startPostgres()));
afterAll(() => postgres.close());

const untilNobodyHasSessions = ({ query }) =>
  until(
    async () => (await query("SELECT FROM dormer.leases WHERE name ^@ 'session'")).length === 0,
  );

describe("what an operator changes through one node", () => {
  const saying = (word) =>
    agentFolder(onMessage(`await ctx.sendMessage("${word} " + ctx.config.n);`));
  const deploy = (node, folder, version) =>
    dormer(["deploy", folder, "--version", version, "--url", node.url, "--key", ADMIN_KEY]).exit;

  it("holds on the others as soon as it is answered", async () => {
    const [a, b] = (await startNodes(postgres, 2)).nodes;
    const said = async () => (await chatOn(b).turn()).said;
    await deploy(a, saying("one"), "1");
    await a.call("PATCH", "/agents/agent/config", { n: 1 });
    expect(await said()).toEqual(["one 1"]);
    await deploy(a, saying("two"), "2");
    await a.call("PATCH", "/agents/agent/config", { n: 2 });
    expect(await said()).toEqual(["two 2"]);
    await a.call("POST", "/agents/agent/rollback", {});
    expect(await said()).toEqual(["one 2"]);

    const budgets = { perUser: { tokens: 1000 } };
    await a.call("PUT", "/budgets", budgets);
    expect((await b.call("GET", "/budgets")).body).toMatchObject(budgets);

    const { id, key } = (await a.call("POST", "/keys", { name: "brief" })).body;
    const stream = await chatOn(b).listen("sse", "", bearer(key));
    await a.call("DELETE", `/keys/${id}`);
    expect((await b.call("GET", "/agents", undefined, key)).status).toBe(401);
    await until(() => stream.isClosed);

    await a.call("DELETE", "/agents/agent");
    expect((await b.call("GET", "/agents")).body).toEqual([]);
  });

  it("holds for a folder's agent that was deleted once before", async () => {
    const { nodes } = await startNodes(postgres, 2, [saying("one")]);
    const [a, b] = nodes;
    await a.call("DELETE", "/agents/agent");
    await Promise.all(nodes.map((node) => node.end("SIGTERM").then(node.start)));
    await a.call("DELETE", "/agents/agent");
    expect((await b.call("GET", "/agents")).body).toEqual([]);
  });

  it("binds a node that is cut off: it is unhealthy, and makes no token for a revoked key", async () => {
    const [a, b] = (await startNodes(postgres, 2)).nodes;
    const { id, key } = (await a.call("POST", "/keys", { name: "brief" })).body;
    const tokenStatus = async () => (await b.call("POST", "/tokens", { userId: "u" }, key)).status;
    expect(await tokenStatus()).toBe(201);
    b.line.setSilent(true);
    await a.call("DELETE", `/keys/${id}`);
    expect([await tokenStatus(), (await b.call("GET", "/health")).status]).toEqual([503, 503]);
    b.line.setSilent(false);
    await until(async () => (await b.call("GET", "/health")).status === 200);
    expect(await tokenStatus()).toBe(401);
  });

  it("is not lost to a deploy through another at the same time", async () => {
    const [a, b] = (await startNodes(postgres, 2)).nodes;
    const folders = [saying("one"), saying("two")];
    await Promise.all([deploy(a, folders[0], "1"), deploy(b, folders[1], "2")]);
    const rivals = await Promise.all([deploy(a, folders[0], "3"), deploy(b, folders[1], "3")]);
    expect(rivals.map(({ code }) => code).sort()).toEqual([0, 1]);
    const lists = await Promise.all(
      [a, b].map((node) => node.call("GET", "/agents/agent/versions")),
    );
    expect(lists[0].body.map(({ version }) => version).sort()).toEqual(["1", "2", "3"]);
    expect(lists[1].body).toEqual(lists[0].body);
  });
});

describe("a live stream", () => {
  it("goes on, and runs client tools, as its session moves from node to node", async () => {
    const agent = agentFolder(asking(`ctx.callClientTool("locate")`), {
      lifecycle: { idleTimeout: 1 },
    });
    const cluster = await startNodes(postgres, 3, [agent]);
    const [a, b, c] = cluster.nodes;
    const tab = await chatOn(a).listen("ws", "?responderId=tab&tools=locate");
    for (const [index, node] of [b, c, a].entries()) {
      await untilNobodyHasSessions(cluster);
      const runId = await chatOn(node).send("go");
      const calls = () => tab.frames.filter(({ type }) => type === "CLIENT_TOOL_INVOKE_REQUEST");
      const { requestId } = await until(() => calls()[index]);
      const content = [{ type: "text", text: "here" }];
      tab.send({ type: "CLIENT_TOOL_INVOKE_RESPONSE", requestId, success: true, content });
      await tab.heardEnd(runId);
    }
    const logged = tab.frames.filter(({ sequenceNumber }) => sequenceNumber);
    expect(logged).toEqual(await chatOn(b).history());
  });

  it("gets every event though no notification arrives", async () => {
    const { nodes, query } = await startNodes(postgres, 2, [agentFolder(ECHO)]);
    const [a, b] = nodes;
    await query(`CREATE OR REPLACE FUNCTION pg_catalog.pg_notify(text, text) RETURNS void
      LANGUAGE plpgsql AS 'BEGIN END'`);
    await chatOn(a).turn();
    const stream = await chatOn(b).listen("sse", "?after=0");
    await stream.heardEnd(await chatOn(b).send("go"));
    expect(stream.frames).toEqual(await chatOn(a).history());
  });

  it("is told of a commit whose node died before it could tell", async () => {
    const { nodes, query } = await startNodes(postgres, 2, [agentFolder(ECHO)]);
    const [a, b] = nodes;
    await chatOn(a).turn();
    const stream = await chatOn(b).listen("sse", "?after=0");
    await query("ALTER TABLE dormer.mail ADD CONSTRAINT undeliverable CHECK (false) NOT VALID");
    const { runId } = await chatOn(a).turn();
    await a.end("SIGKILL");
    await stream.heardEnd(runId);
    expect(stream.frames).toEqual(await chatOn(b).history());
  });
});

describe("a node", () => {
  it("that dies leaves its question to be answered through another, with one POST", async () => {
    const service = await upstream();
    const source = onMessage(`
      await fetch("${service.url}/charge", { method: "POST" });
      const { approved } = await ctx.requestPermission({ name: "ship" });
      await ctx.sendMessage(String(approved));`);
    const [a, b] = (await startNodes(postgres, 2, [agentFolder(source, service.allowed)])).nodes;
    const runId = await chatOn(a).send("go");
    await chatOn(a).logged("PERMISSION_REQUEST");
    await a.end("SIGKILL");
    const question = await (await chatOn(b).listen("ws")).heard("PERMISSION_REQUEST");
    expect(await chatOn(b).respond(permission(question, true))).toMatchObject({ accepted: true });
    expect((await chatOn(b).completed(runId)).said).toEqual(["true"]);
    expect(service.requests).toHaveLength(1);
  });

  it("that wakes after its lease has gone makes no outside write", async () => {
    const service = await upstream();
    const source = onMessage(`
      await fetch("${service.url}/hold");
      await fetch("${service.url}/charge", { method: "POST" });`);
    const [a, b] = (await startNodes(postgres, 2, [agentFolder(source, service.allowed)])).nodes;
    const runId = await chatOn(a).send("go");
    await service.received("/hold");
    a.signal("SIGSTOP");
    service.release();
    await chatOn(b).completed(runId);
    a.signal("SIGCONT");
    await until(() => a.logged().some(({ msg }) => /lost its lease/.test(msg)));
    expect(service.to("/charge")).toHaveLength(1);
    await until(async () => (await a.call("GET", "/health")).status === 200);
    await chatOn(a, "another").turn();
  });

  it.each([
    ["its row", "DELETE FROM dormer.nodes"],
    ["its claim", "UPDATE dormer.branches SET epoch = epoch + 1"],
  ])("that has lost %s and does not know it commits nothing", async (_, takeAway) => {
    const service = await upstream();
    const source = onMessage(`
      await fetch("${service.url}/hold");
      await fetch("${service.url}/charge", { method: "POST" });`);
    const { nodes, query } = await startNodes(postgres, 1, [agentFolder(source, service.allowed)]);
    const [node] = nodes;
    const runId = await chatOn(node).send("go");
    await service.received("/hold");
    // Its heartbeats fail meanwhile, so only the commit's own check can stop it.
    await query(`ALTER TABLE dormer.nodes RENAME expires_at TO hidden; ${takeAway}`);
    service.release();
    await until(() => node.logged().some(({ msg }) => /taken over|cannot be reached/.test(msg)));
    await query("ALTER TABLE dormer.nodes RENAME hidden TO expires_at");
    await chatOn(node).completed(runId);
    expect(service.requests.map(({ path }) => path)).toEqual(["/hold", "/hold", "/charge"]);
  });

  it("that is told to stop ends its turn, fails its health check and refuses no input", async () => {
    const service = await upstream();
    const source = onMessage(`if (input.text === "hold") await fetch("${service.url}/hold");`);
    const cluster = await startNodes(postgres, 2, [agentFolder(source, service.allowed)]);
    const [a, b] = cluster.nodes;
    await chatOn(a, "idle").turn();
    const runId = await chatOn(a).send("hold");
    await service.received("/hold");
    const exit = a.end("SIGTERM");
    await until(async () => (await request(`${a.url}/health`)).status === 503);
    await Promise.all([chatOn(a, "idle").send("go"), chatOn(a, "new").send("go")]);
    const behind = chatOn(b).send("go");
    service.release();
    expect(await exit).toMatchObject({ code: 0, stderr: "" });
    expect(await cluster.query("SELECT FROM dormer.nodes")).toHaveLength(1);
    await Promise.all([runId, await behind].map(chatOn(b).completed));
  });

  it("answers 503 while the database is down, and keeps its streams", async () => {
    const [a, b] = (await startNodes(postgres, 2, [agentFolder(ECHO)])).nodes;
    await chatOn(a).turn();
    const stream = await chatOn(b).listen("sse", "?after=0");
    await until(() => stream.frames.length > 0);
    await postgres.stop("fast");
    const input = { text: "go", inputId: "once" };
    const refused = await Promise.all([a, b].map((node) => chatOn(node).post("inputs", input)));
    await until(() => a.logged().some(({ msg }) => /cannot be reached/.test(msg)));
    await postgres.start();
    expect(refused.map(({ status }) => status)).toEqual([503, 503]);
    await until(async () => (await chatOn(b).post("inputs", input)).status === 202);
    const runId = await chatOn(a).send(input);
    await until(
      () => stream.isClosed || stream.frames.some((event) => event.runtimeRunId === runId),
    );
    expect(stream.isClosed).toBe(false);
    await stream.heardEnd(runId);
    expect(await chatOn(a).get("runs")).toHaveLength(2);
  });

  it.each([
    ["another secret", { DORMER_SECRET: "x".repeat(32) }, [], /another DORMER_SECRET/],
    ["no secret", { DORMER_SECRET: "" }, [], /needs DORMER_SECRET/],
    ["a replica", {}, ["--replica", "s3://bucket"], /back up PostgreSQL instead/],
    ["a store of another kind", {}, ["--store", "mysql://me:hidden@db"], /must look like postgres/],
  ])("does not start with %s", async (_, variables, args, message) => {
    const { url, query } = await startNodes(postgres, 1);
    const env = { DORMER_SECRET: SECRET, DORMER_STORE: url, DORMER_PORT: "0", ...variables };
    const { code, stderr } = await dormer(["serve", ...args], { env }).exit;
    expect([code, stderr]).toEqual([1, expect.stringMatching(message)]);
    expect(stderr).not.toMatch(/hidden|\n +at /);
    expect(await query("SELECT FROM dormer.nodes")).toHaveLength(1);
  });
});

it("a shared cubby takes writes from every node at once, and is erased from their caches", async () => {
  const source = onMessage(`
    await Promise.all([1, 2, 3].map((n) => ctx.cubby("user").exec("${ADD}", [input.text + n])));
    await ctx.cubby("branch").exec("${ADD}", ["private"]);`);
  const { nodes } = await startNodes(postgres, 3, [withCubbies(source)]);
  const names = ["a", "b", "c", "d", "e", "f"];
  await Promise.all(
    names.map(async (name, index) => {
      const node = nodes[index % nodes.length];
      await node.call("POST", "/sessions", { sessionId: name, userId: "u" });
      await chatOn(node, name).turn(name);
    }),
  );
  const { body } = await chatOn(nodes[1], "a").post("cubbies/user/query", { sql: LIST });
  for (const name of names) {
    const own = body.rows.map(({ text }) => text).filter((text) => text.startsWith(name));
    expect(own).toEqual([1, 2, 3].map((n) => name + n));
  }
  expect(nodes.map((node) => cacheFiles(node).length)).not.toContain(0);
  await nodes[0].call("DELETE", "/users/u");
  await expect.poll(() => nodes.flatMap(cacheFiles)).toEqual([]);
});

it("a role that may not create the schema is told what to grant, and needs no more", async () => {
  const admin = await postgres.createDatabase();
  await queryOnce(admin, "CREATE ROLE plain LOGIN PASSWORD 'plain'");
  const store = Object.assign(new URL(admin), { username: "plain", password: "plain" }).href;
  const env = { DORMER_SECRET: SECRET, DORMER_STORE: store, DORMER_PORT: "0" };
  const { stderr } = await dormer(["serve"], { env }).exit;
  await queryOnce(admin, /CREATE SCHEMA .*/.exec(stderr)[0]);
  const node = await startServe([agentFolder(ECHO)], { env });
  await chatOn(node).turn();
});

it("dormer doctor checks the database and the secret, and shows no password", async () => {
  const findings = async (store, env = {}) => {
    const { stdout } = await dormer(["doctor", "--json", "--store", store], { env }).exit;
    expect(stdout).not.toContain(postgres.password);
    const own = JSON.parse(stdout).filter(({ check }) => ["postgres", "secret"].includes(check));
    return own.map(({ check, status }) => `${check} ${status}`);
  };
  const url = await postgres.createDatabase();
  expect(await findings(url, { DORMER_SECRET: SECRET })).toEqual(["postgres ok"]);
  expect(await findings(`${url}_missing`)).toEqual(["postgres fault", "secret fault"]);
});

it("every node shows the log lines of all", async () => {
  const agent = agentFolder(onMessage(`console.log(input.text);`));
  const { nodes } = await startNodes(postgres, 2, [agent]);
  await chatOn(nodes[0], "a").turn("from a");
  await chatOn(nodes[1], "b").turn("from b");
  for (const node of nodes) {
    const texts = async () => (await node.call("GET", "/logs")).body.map(({ text }) => text);
    await expect.poll(texts).toEqual(expect.arrayContaining(["from a", "from b"]));
  }
});
