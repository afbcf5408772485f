import { describe, expect, it } from "vitest";
import { retryDelay } from "../../src/effects/models/failures.js";
import { API_KEY } from "../support/model-server.js";
import { evaluating, replying, start } from "./fixtures.js";

const BUSY = { status: 429, headers: { "retry-after": "0" } };

describe("a request that is turned down", () => {
  it("is made again after Retry-After, under one usage record", async () => {
    const { model, chat, ended } = await start(replying());
    model.script({ status: 429, headers: { "retry-after": "0.6" } }, { ...BUSY, status: 529 });
    expect((await chat.turn()).said).toEqual(["OK."]);
    expect(model.requests[1].time - model.requests[0].time).toBeGreaterThan(590);
    expect(await ended(1)).toMatchObject([{ status: "completed", estimated: false }]);
  });

  it.each([
    [{ "retry-after": "2" }, 2000],
    [{ "retry-after": "2", "retry-after-ms": "1500" }, 1500],
    [{ "retry-after": new Date(5000).toUTCString() }, 5000],
    [{ "retry-after": "soon" }, 250],
    [{ "retry-after": "3600" }, undefined],
  ])("with the headers %j waits %s ms", (responseHeaders, delay) => {
    expect(retryDelay({ statusCode: 429, isRetryable: true, responseHeaders }, 1, 0)).toBe(delay);
  });

  it("fails the turn after four tries, or at once if it cannot succeed, at no cost", async () => {
    const { model, chat, ended } = await start(replying());
    model.script(BUSY, BUSY, BUSY, { ...BUSY, error: "Too many tokens a minute." });
    model.script({ status: 404, error: "No such model." });
    expect((await chat.attempt("a")).outcome).toMatch(/^ModelError: .*\(429\): Too many tokens/);
    expect((await chat.attempt("b")).outcome).toMatch(/^ModelError: .*\(404\): No such model/);
    expect(model.requests).toHaveLength(5);
    const free = { status: "failed", charged: { tokens: 0 } };
    expect(await ended(2)).toMatchObject([free, free]);
    expect((await chat.turn("c")).said).toEqual(["OK."]);
  });

  it("is not waited for after a Stop", async () => {
    const { model, chat, ended } = await start(replying());
    model.script({ status: 429, headers: { "retry-after": "50" } });
    const runId = await chat.send("go");
    await model.received();
    await chat.stop();
    expect((await chat.ended(runId)).outcome).toBe("cancelled");
    expect(await ended(1)).toMatchObject([{ status: "stopped" }]);
    expect(model.requests).toHaveLength(1);
  });
});

describe("a provider's key", () => {
  const INFER = evaluating(
    `ctx.models[input.text].infer({ prompt: "Hi" }).then(({ text }) => text)`,
  );

  it("is named when it is missing, and is found once it is set", async () => {
    const { model, result } = await start(INFER);
    for (const [alias, variable] of [
      ["anthropic", "ANTHROPIC_API_KEY"],
      ["chat", "OPENAI_API_KEY"],
      ["google", "GOOGLE_GENERATIVE_AI_API_KEY"],
    ]) {
      model.env[variable] = "";
      expect(await result(alias)).toMatch(new RegExp(`^ModelError: .* needs ${variable}\\.`));
      model.env[variable] = API_KEY;
      expect(await result(alias)).toBe("OK.");
    }
    expect(model.requests).toHaveLength(3);
  });

  it("is not needed by a local server, whose address must be a URL", async () => {
    const { model, result } = await start(INFER);
    delete model.env.OLLAMA_API_KEY;
    model.env.OLLAMA_BASE_URL = model.url;
    expect(await result("local")).toBe("OK.");
    expect(model.last).toMatchObject({
      url: "/v1/chat/completions",
      body: { model: "library/llama3" },
    });
    model.env.OLLAMA_BASE_URL = model.url.replace("http://", "");
    expect(await result("local")).toContain("needs OLLAMA_BASE_URL to be an http or https URL");
  });

  it("reaches neither the agent nor a client, even when the provider quotes it", async () => {
    const everything = `ctx.models.chat.languageModel.doGenerate({ prompt: [
      { role: "user", content: [{ type: "text", text: "Hi" }] },
    ] }).then((answer) => [answer, ctx.config, ctx.settings, globalThis.context, typeof process])`;
    const { model, chat, server, result } = await start(evaluating(everything));
    model.script({ status: 401, error: `Wrong key: ${API_KEY.slice(0, 14)}***` });
    model.script({ status: 400, error: `Bad header: Bearer ${API_KEY}` });
    expect(await result()).toContain("refused the server's key (401). Check OPENAI_API_KEY");
    expect(await result()).toContain("Bad header: Bearer [hidden]");
    expect((await result()).at(-1)).toBe("undefined");
    expect(JSON.stringify([await chat.history(), server.logs])).not.toContain(API_KEY.slice(0, 14));
  });
});
