import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { onMessage } from "../support/server.js";
import { upstream } from "../support/upstream.js";
import { until } from "../support/wire.js";
import { report, start } from "./fixtures.js";

const redirect = (status, location) => (response) => response.writeHead(status, { location }).end();
const cut = (response) => response.destroy();
const TEXT = ".then((response) => response.text())";

/** What each expression comes to, in one turn. `url` is the service's. */
async function evaluate(service, expressions, config = {}) {
  const body = `const url = "${service.url}"; ${expressions.map(report).join("")}`;
  const { chat } = await start(onMessage(body), { ...service.allowed, ...config });
  return (await chat.turn()).emitted;
}

describe("fetch", () => {
  it("sends the method, headers and body, and gives the whole response", async () => {
    const service = await upstream({
      "/make": (response) => response.writeHead(418, "Teapot", { "x-id": "7" }).end('{"é":1}'),
    });
    const results = await evaluate(service, [
      `fetch(new Request(url + "/make?q=1", { method: "PATCH", headers: { "x-a": "b" }, body: "é" }))
        .then(async (r) => [r.status, r.statusText, r.ok, r.headers.get("x-id"), r.url, await r.json()])`,
    ]);
    expect(results).toEqual([[418, "Teapot", false, "7", `${service.url}/make?q=1`, { é: 1 }]]);
    expect(service.requests).toMatchObject([
      { method: "PATCH", headers: { "x-a": "b" }, body: "é" },
    ]);
  });

  it("carries bytes, compressed bodies, large ones and empty ones", async () => {
    const service = await upstream({
      "/echo": (response, { bytes }) => response.end(bytes),
      "/zip": (response) =>
        response.setHeader("content-encoding", "gzip").end(gzipSync("unzipped")),
      "/large": (response) => response.end("é".repeat(1_000_000)),
      "/empty": (response) => response.writeHead(204).end(),
    });
    const results = await evaluate(service, [
      `fetch(url + "/echo", { method: "POST", body: new Uint8Array([0, 255, 128]) })
        .then(async (response) => [...new Uint8Array(await response.arrayBuffer())])`,
      `fetch(url + "/zip")${TEXT}`,
      `(await fetch(url + "/large")${TEXT}) === "é".repeat(1_000_000)`,
      `fetch(url + "/empty")${TEXT}`,
      `fetch(url + "/large", { method: "HEAD" })${TEXT}`,
    ]);
    expect(results).toEqual([[0, 255, 128], "unzipped", true, "", ""]);
  });

  it("sends FormData", async () => {
    const service = await upstream();
    await evaluate(service, [
      `{ const body = new FormData();
         body.set("name", "é");
         body.set("file", new Blob(["contents"]), "a.txt");
         await fetch(url, { method: "POST", body }); }`,
    ]);
    const [{ bytes, headers }] = service.requests;
    const form = await new Response(bytes, { headers }).formData();
    expect([form.get("name"), await form.get("file").text()]).toEqual(["é", "contents"]);
  });

  it("streams a body part by part, and closes it when the reader cancels", async () => {
    const service = await upstream({ "/stream": (response) => response.write("one") });
    const { chat } = await start(
      onMessage(`
        const { body } = await fetch("${service.url}/stream");
        for await (const part of body.pipeThrough(new TextDecoderStream())) {
          await ctx.emit(part);
          if (part === "two") break;
        }`),
      service.allowed,
    );
    const runId = await chat.send("go");
    await chat.logged("one");
    service.requests[0].response.write("two");
    await chat.completed(runId);
    await until(() => service.requests[0].wasCut);
  });

  it("can be aborted before it starts, while it waits, and in its body", async () => {
    const service = await upstream({ "/partial": (response) => response.write("some") });
    const results = await evaluate(service, [
      `fetch(url + "/never", { signal: AbortSignal.abort() })`,
      `fetch(url + "/hold", { signal: AbortSignal.timeout(50) })`,
      `{ const controller = new AbortController();
         const response = await fetch(url + "/partial", { signal: controller.signal });
         controller.abort();
         return response.text(); }`,
    ]);
    const names = results.map((result) => result.split(":")[0]);
    expect(names).toEqual(["AbortError", "TimeoutError", "AbortError"]);
    expect(service.to("/never")).toEqual([]);
    await until(() => service.requests.every(({ wasCut }) => wasCut));
  });

  it("gives up on a silent service, naming the limit", async () => {
    const service = await upstream({ "/partial": (response) => response.write("some") });
    const results = await evaluate(
      service,
      [
        `fetch(url + "/hold")`,
        `fetch(url + "/hold", { method: "POST" })`,
        `fetch(url + "/partial")${TEXT}`,
      ],
      { limits: { fetchTimeoutMs: 300 } },
    );
    expect(results).toEqual([
      expect.stringMatching(/^TimeoutError.*fetchTimeoutMs/),
      expect.stringMatching(/^OutcomeUnknownError.*fetchTimeoutMs/),
      expect.stringMatching(/fetchTimeoutMs/),
    ]);
  });

  it("refuses bodies over the limit, counting a response after it is unzipped", async () => {
    const service = await upstream({
      "/zip": (response) =>
        response.setHeader("content-encoding", "gzip").end(gzipSync("x".repeat(1001))),
    });
    const post = (size) =>
      `fetch(url + "/post", { method: "POST", body: "x".repeat(${size}) })${TEXT}`;
    const results = await evaluate(
      service,
      [post(1000), post(1001), `fetch(url + "/zip")${TEXT}`],
      {
        limits: { fetchBytes: 1000 },
      },
    );
    expect(results).toEqual([
      "ok",
      expect.stringMatching(/request body.*fetchBytes/),
      expect.stringMatching(/response body.*fetchBytes/),
    ]);
    expect(service.to("/post")).toHaveLength(1);
  });

  it("says when a cut request may have taken effect, and when a body was cut", async () => {
    const service = await upstream({
      "/cut": cut,
      "/half": (response) => response.write("some", () => response.destroy()),
    });
    const results = await evaluate(service, [
      `fetch(url + "/cut")`,
      `fetch(url + "/cut?key=secret", { method: "POST" })`,
      `fetch(url + "/cut", { method: "POST" }).catch((error) => error instanceof OutcomeUnknownError)`,
      `fetch(url + "/half")${TEXT}`,
    ]);
    expect(results).toEqual([
      expect.stringMatching(/^TypeError/),
      expect.stringMatching(/^OutcomeUnknownError: POST \S+\/cut was cut off/),
      true,
      expect.stringMatching(/^StreamInterruptedError/),
    ]);
    expect(service.requests.filter(({ method }) => method === "POST")).toHaveLength(2);
  });

  it("does not say so of a request that could never have been sent", async () => {
    const service = await upstream();
    const results = await evaluate(service, [
      `fetch(url, { method: "POST", headers: { "transfer-encoding": "chunked" }, body: "a" })${TEXT}`,
    ]);
    expect(results).toEqual([
      expect.stringMatching(service.requests.length ? /^ok/ : /^TypeError/),
    ]);
  });
});

describe("the allow list", () => {
  it("is empty by default", async () => {
    const service = await upstream();
    const results = await evaluate(service, [`fetch(url)`], { fetch: undefined });
    expect(results).toEqual([expect.stringMatching(/^TypeError.*fetch\.allow/)]);
    expect(service.requests).toEqual([]);
  });

  it("covers one origin, and is checked at each redirect", async () => {
    const other = await upstream();
    const service = await upstream({
      "/away": redirect(302, other.url),
      "/twice": redirect(307, "/away"),
    });
    const results = await evaluate(service, [
      `fetch("${other.url}")`,
      `fetch(url + "/away")`,
      `fetch(url + "/twice")`,
    ]);
    expect(results).toEqual(results.map(() => expect.stringContaining(`${other.url} is not`)));
    expect(other.requests).toEqual([]);
  });
});

describe("redirects", () => {
  it("change or keep the method as a browser's do, and follow the redirect option", async () => {
    const service = await upstream({
      "/303": redirect(303, "/end"),
      "/307": redirect(307, "/end"),
      "/loop": redirect(302, "/loop"),
    });
    const post = `{ method: "POST", body: "data" }`;
    const results = await evaluate(service, [
      `fetch(url + "/303", ${post}).then((response) => [response.redirected, response.url])`,
      `fetch(url + "/307", ${post})${TEXT}`,
      `fetch(url + "/303", { redirect: "manual" }).then((response) => response.status)`,
      `fetch(url + "/303", { redirect: "error" })`,
      `fetch(url + "/loop")`,
    ]);
    const refused = expect.stringMatching(/^TypeError.*redirected/);
    expect(results).toEqual([[true, `${service.url}/end`], "ok", 303, refused, refused]);
    expect(service.to("/end")).toMatchObject([
      { method: "GET", body: "" },
      { method: "POST", body: "data" },
    ]);
  });

  it("do not carry credentials to another allowed origin", async () => {
    const other = await upstream();
    const service = await upstream({ "/away": redirect(307, other.url) });
    await evaluate(
      service,
      [`fetch(url + "/away", { headers: { authorization: "secret", "x-api-key": "secret" } })`],
      { fetch: { allow: [service.url, other.url] } },
    );
    expect(other.requests).toHaveLength(1);
    expect(Object.values(other.requests[0].headers)).not.toContain("secret");
  });
});
