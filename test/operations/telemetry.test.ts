import { SpanStatusCode, trace } from "@opentelemetry/api";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { expect, it, onTestFinished } from "vitest";
import { ROUTES } from "../../src/http/routes/index.js";
import { Database } from "../../src/store/sqlite/driver.js";
import { agentFolder, onMessage, serve } from "../support/server.js";
import { conversation, request } from "../support/wire.js";

const FAILS_ON_REQUEST = onMessage(`
  await ctx.files.write("note.txt", input.text);
  if (input.text === "private words") await ctx.files.read("missing");`);

it("counts turns and commits, and reads what is open on a scrape", async () => {
  const server = await serve(agentFolder(FAILS_ON_REQUEST));
  const chat = conversation(server);
  await chat.listen("sse");
  await chat.turn();
  await chat.turn();
  await chat.attempt("private words");

  const response = await fetch(`${server.url}/metrics`);
  expect(response.headers.get("content-type")).toMatch(/^text\/plain; version=0.0.4/);
  expect((await response.text()).split("\n")).toEqual(
    expect.arrayContaining([
      'dormer_turns_total{agent="agent",outcome="completed"} 2',
      'dormer_turns_total{agent="agent",outcome="failed"} 1',
      "dormer_instances_awake 1",
      "dormer_turns_running 0",
      "dormer_live_streams 1",
      expect.stringMatching(/^dormer_commit_seconds_count [1-9]/),
    ]),
  );
});

it("traces a turn with its effects inside it, and none of their content", async () => {
  const server = await serve(agentFolder(FAILS_ON_REQUEST));
  const exporter = new InMemorySpanExporter();
  const spanProcessors = [new SimpleSpanProcessor(exporter)];
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors }));
  onTestFinished(() => trace.disable());
  const { runId } = await conversation(server).attempt("private words");

  const spans = exporter.getFinishedSpans();
  const parentSpanContext = { spanId: spans.at(-1).spanContext().spanId };
  const failed = { code: SpanStatusCode.ERROR };
  expect(spans).toMatchObject([
    { name: "dormer.file.write", parentSpanContext, status: { code: SpanStatusCode.UNSET } },
    { name: "dormer.file.read", parentSpanContext, status: failed },
    {
      name: "dormer.turn",
      status: failed,
      attributes: { "dormer.agent.id": "agent", "dormer.run.id": runId },
    },
  ]);
  expect(JSON.stringify(spans.map(({ attributes }) => attributes))).not.toContain("private");
});

it("is unhealthy for as long as the store cannot commit", async () => {
  const server = await serve();
  const status = async () => (await fetch(`${server.url}/health`)).status;
  const database = new Database(`${server.data}/dormer.db`);
  onTestFinished(() => database.close());

  database.exec(`CREATE TRIGGER broken BEFORE INSERT ON named_values
    BEGIN SELECT RAISE(ABORT, 'the disk is broken'); END`);
  expect(await status()).toBe(503);
  expect(server.logs.at(-1).text).toContain("the disk is broken");
  database.exec("DROP TRIGGER broken");
  await expect.poll(status).toBe(200);
});

it("masks a secret that an agent prints or throws, whoever set it", async () => {
  const source = onMessage(`const { apiKey } = ctx.settings;
    console.log(apiKey, JSON.stringify({ apiKey }), "?key=" + encodeURIComponent(apiKey));
    throw new Error("Refused " + apiKey);`);
  const server = await serve(
    agentFolder(source, { settings: [{ key: "apiKey", type: "secret" }] }),
  );
  const chat = conversation(server);
  await request(`${server.url}/agents/agent/config`, "PATCH", { apiKey: 'hush "a"/+' });
  await chat.attempt("go");
  await request(`${server.url}/agents/agent/sessions/s/config`, "PATCH", { apiKey: "hush b" });
  await chat.attempt("go");

  const { body: served } = await request(`${server.url}/logs`);
  const masked = "[secret apiKey]";
  const ofTurn = [`${masked} {"apiKey":"${masked}"} ?key=${masked}`, `Refused ${masked}`];
  for (const lines of [server.logs, served]) {
    expect(lines.map(({ text }) => text)).toEqual(
      [...ofTurn, ...ofTurn].map((text) => expect.stringContaining(text)),
    );
    expect(JSON.stringify(lines)).not.toContain("hush");
  }
});

it("logs and masks what an agent prints while the server stops", async () => {
  const source = `export default class extends BaseAgent {
    async onMessage() {}
    async onShutdown(ctx) { console.log("Leaving with " + ctx.settings.apiKey); }
  }`;
  const server = await serve(
    agentFolder(source, { settings: [{ key: "apiKey", type: "secret" }] }),
  );
  await conversation(server).turn();
  await request(`${server.url}/agents/agent/sessions/s/config`, "PATCH", { apiKey: "hush" });
  await server.close();
  expect(server.logs).toMatchObject([{ text: "Leaving with [secret apiKey]" }]);
});

it("describes every route in OpenAPI, with references that resolve", async () => {
  const { body: document } = await request(`${(await serve()).url}/openapi.json`);
  const operations = Object.values(document.paths).flatMap(Object.values);
  expect(operations.map(({ summary }) => summary).sort()).toEqual(
    ROUTES.map(({ summary }) => summary).sort(),
  );
  expect(document.paths["/health"].get.security).toEqual([]);
  expect(document.paths["/keys/{id}"].delete).toMatchObject({
    security: [{ bearer: [] }],
    parameters: [{ name: "id", in: "path", required: true }],
    responses: { 204: {} },
  });
  const { schema } = document.paths["/tokens"].post.requestBody.content["application/json"];
  expect(schema.required).toEqual(["userId"]);

  for (const [, pointer] of JSON.stringify(document).matchAll(/"\$ref":"#\/?([^"]*)"/g)) {
    expect(document).toHaveProperty(pointer.split("/"));
  }
});
