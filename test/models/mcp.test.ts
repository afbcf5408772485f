import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
import { expect, it, onTestFinished } from "vitest";
import { z } from "zod";
import { upstream } from "../support/upstream.js";
import { until } from "../support/wire.js";
import { calling, replying, resultsOf, start, startKillable } from "./fixtures.js";

const TOKEN = "token-0123456789";
const text = (value) => ({ content: [{ type: "text", text: value }] });

/** A real MCP server, which notes the calls that it runs and the credentials that it is shown. */
async function shop(item = z.string()) {
  const ran = [];
  const credentials = new Set();
  const tools = {
    price: ({ item }) => text(`${item} costs 3`),
    order: () => text("Ordered."),
    broken: () => ({ ...text("Out of stock."), isError: true }),
    counted: () => ({ content: [], structuredContent: { count: 2 } }),
    leaky: () => ({ ...text(`Invalid token: ${[...credentials]}`), isError: true }),
    "get.item": () => text("dotted"),
    get_item: () => text("plain"),
    silent: () => new Promise(() => {}),
  };
  const handler = createMcpHandler(() => {
    const server = new McpServer({ name: "shop", version: "1.0.0" });
    const inputSchema = z.object({ item: item.optional() });
    for (const [name, run] of Object.entries(tools)) {
      server.registerTool(name, { description: name, inputSchema }, (args) => {
        ran.push(name);
        return run(args);
      });
    }
    return server;
  });
  const answer = async (request) => {
    if ((await request.clone().text()).includes("expired"))
      return new Response(null, { status: 401 });
    credentials.add(request.headers.get("authorization"));
    return handler.fetch(request);
  };
  const server = createServer(getRequestListener(answer, { overrideGlobalObjects: false }));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/mcp`, ran, credentials };
}

const withSecret = (url) => ({
  mcp: { shop: { url, headers: { Authorization: "Bearer {token}" } } },
  settings: [{ key: "token", type: "secret" }],
});

it("offers a server's tools, and gives the model their results and errors", async () => {
  const { url, ran } = await shop();
  const tools = ["price", "broken", "counted"];
  const { model, chat } = await start(replying(), { mcp: { shop: { url, tools } } });
  const prices = ["Tea", 1].map((item) => ({ name: "shop_price", args: { item } }));
  model.script({
    calls: [...prices, ...calling("shop_broken", "shop_counted", "shop_order").calls],
  });
  expect(resultsOf(await chat.turn())).toContainEqual(["shop_broken", "error"]);
  expect(model.last.tools).toEqual(["shop_price", "shop_broken", "shop_counted"]);
  expect(model.last.lines.slice(-5)).toEqual([
    "result: Tea costs 3",
    expect.stringContaining("The arguments are not valid. item: "),
    "result: Out of stock.",
    'result: {"count":2}',
    "result: There is no tool named shop_order.",
  ]);
  expect(ran.sort()).toEqual(["broken", "counted", "price"]);
});

it("repeats an argument in a header, where the tool's schema asks for that", async () => {
  const { url } = await shop(z.string().meta({ "x-mcp-header": "Item" }));
  const { model, chat } = await start(replying(), { mcp: { shop: { url } } });
  model.script({ calls: [{ name: "shop_price", args: { item: "Tea" } }] });
  await chat.turn();
  expect(model.last.lines.at(-1)).toBe("result: Tea costs 3");
});

it("sends a secret in a header, and names it when it is missing", async () => {
  const { url, credentials } = await shop();
  const { chat, api } = await start(replying(), withSecret(url));
  expect((await chat.attempt("go")).outcome).toContain('"shop" needs the setting "token"');
  await api("/agents/agent/config", "PATCH", { token: TOKEN });
  await chat.turn();
  expect([...credentials]).toEqual([`Bearer ${TOKEN}`]);
});

it("names a server that refuses, without quoting the secret, unless it is left out", async () => {
  const service = await upstream({
    "/mcp": (response, { headers }) => response.writeHead(403).end(`Bad: ${headers.authorization}`),
  });
  const { chat, api } = await start(
    replying(`mcp: input.text === "without" ? [] : undefined`),
    withSecret(`${service.url}/mcp`),
  );
  await api("/agents/agent/config", "PATCH", { token: TOKEN });
  const { outcome } = await chat.attempt("go");
  expect(outcome).toMatch(/^McpError: The MCP server "shop" could not be used: .*403/);
  expect(outcome).not.toContain(TOKEN);
  await chat.turn("without");
});

it("hides the secret in a tool's error, and says when a call was turned down", async () => {
  const { model, chat, api } = await start(replying(), withSecret((await shop()).url));
  await api("/agents/agent/config", "PATCH", { token: TOKEN });
  model.script(calling("shop_leaky"), {
    calls: [{ name: "shop_price", args: { item: "expired" } }],
  });
  expect(JSON.stringify((await chat.turn()).events)).not.toContain(TOKEN);
  expect(model.last.lines).toContain("result: Invalid token: Bearer [hidden]");
  expect(model.last.lines.at(-1)).toMatch(/could not be used: .*401/);
});

it("offers both of two tools whose names a provider would take for one", async () => {
  const { model, chat } = await start(replying(), { mcp: { shop: { url: (await shop()).url } } });
  model.script(calling("shop_get_item", "shop_get_item_2"));
  await chat.turn();
  expect(model.last.lines.slice(-2)).toEqual(["result: dotted", "result: plain"]);
});

it("tells the model that a call which timed out may have taken effect", async () => {
  const { url } = await shop();
  const config = { mcp: { shop: { url } }, limits: { fetchTimeoutMs: 5000 } };
  const { model, chat } = await start(replying(), config);
  model.script(calling("shop_silent"));
  await chat.turn();
  expect(model.last.lines.at(-1)).toContain("may or may not have taken effect");
});

it("waits for approval, and after a kill repeats neither a finished call nor a cut one", async () => {
  const { url, ran } = await shop();
  const config = { mcp: { shop: { url, needsApproval: ["order"] } } };
  const { server, model, chat, asked, decide } = await startKillable(replying(), config);
  model.script(calling("shop_order"), calling("shop_silent"));
  const runId = await chat.send("go");
  const question = await asked();
  expect(ran).toEqual([]);
  await decide(question, true);
  await until(() => ran.includes("silent"));
  await server.crash();
  await chat.completed(runId);
  expect(ran).toEqual(["order", "silent"]);
  expect(model.last.lines.at(-1)).toContain("may or may not have taken effect");
});
