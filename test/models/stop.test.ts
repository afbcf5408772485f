import { describe, expect, it } from "vitest";
import { upstream } from "../support/upstream.js";
import { messagesOf, ofType, until } from "../support/wire.js";
import { calling, replying, resultsOf, start, toolThat } from "./fixtures.js";

/** Tools that wait in each of the ways that a tool can. */
async function startWithTools(config = {}) {
  const service = await upstream();
  const tools = `tools: {
    quick: ${toolThat(`() => "done"`)},
    fetching: ${toolThat(`async () => (await fetch("${service.url}/hold")).text()`)},
    deaf: ${toolThat("() => new Promise(() => {})")},
    guarded: ${toolThat(`() => "done"`, "needsApproval: true")},
    inClient: { inputSchema: { type: "object" } },
  }`;
  return { service, ...(await start(replying(tools), { ...service.allowed, ...config })) };
}

describe("Stop", () => {
  it("at any stage of a tool call leaves it cancelled, in a history that is accepted", async () => {
    const { model, open } = await startWithTools();
    for (const name of ["fetching", "deaf", "guarded", "inClient"]) {
      const chat = open(name);
      model.script(calling(name, "quick"));
      const runId = await chat.send("go");
      await chat.logged("TOOL_CALL_RESULT");
      await chat.stop();
      const run = await chat.ended(runId);
      expect(run.outcome).toBe("cancelled");
      expect(resultsOf(run)).toEqual([
        ["quick", undefined],
        [name, "cancelled"],
      ]);
      await chat.turn("again");
      expect(model.last.lines.slice(3)).toEqual([
        "result: This call was cancelled before it finished.",
        "result: done",
        "user: again",
      ]);
    }
  });

  it("in mid-reply keeps the partial text as stopped, and aborts the request", async () => {
    const { model, chat, ended } = await startWithTools();
    const usage = { input: 5000, cached: 4000, output: 9 };
    model.script({ reasoning: "Hm.", text: "Half", ...calling("quick"), usage, then: "hold" });
    const runId = await chat.send("go");
    await chat.logged("TEXT_DELTA");
    await chat.stop();
    expect(resultsOf(await chat.ended(runId))).toEqual([]);
    await until(() => model.last.wasCut);
    expect(messagesOf(await chat.history()).at(-1)).toMatchObject({
      text: "Hm.Half",
      status: "stopped",
    });
    const [record] = await ended(1);
    expect(record).toMatchObject({ status: "stopped", estimated: true, inputTokens: 5000 });
    expect(record.outputTokens).toBeGreaterThan(0);

    await chat.turn("again");
    expect(model.last.lines).toEqual(["user: go", "assistant: Half", "user: again"]);
  });

  it("straight after sending leaves no request running, but closing the tab does", async () => {
    const { model, chat } = await startWithTools();
    model.otherwise = () => ({ text: "Hello.", then: "hold" });
    const tab = await chat.listen("ws");
    const kept = await chat.send("a");
    await tab.heard("TEXT_DELTA");
    tab.close();
    await until(() => tab.isClosed);
    model.last.release();
    expect((await chat.completed(kept)).said).toEqual(["Hello."]);

    const stopped = await chat.send("b");
    await chat.stop();
    expect((await chat.ended(stopped)).outcome).toBe("cancelled");
    await until(() => model.requests.slice(1).every(({ wasCut }) => wasCut));
  });
});

it.each([
  ["queue", 202, undefined],
  ["reject", 409, undefined],
  ["interrupt", 202, "cancelled"],
])(
  "text sent during a tool call, under %s, leaves one call and one result",
  async (whenBusy, status, ending) => {
    const { service, model, chat } = await startWithTools({ lifecycle: { whenBusy } });
    model.script(calling("fetching"));
    const runId = await chat.send("first");
    await service.received("/hold");
    expect((await chat.post("inputs", { text: "second" })).status).toBe(status);
    if (!ending) service.release();
    expect(resultsOf(await chat.ended(runId))).toEqual([["fetching", ending]]);
    if (status === 202)
      await until(async () => ofType(await chat.history(), "BRANCH_RUN_COMPLETED")[1]);

    await chat.turn("third");
    const kinds = model.last.parts.map(({ type }) => type).filter((type) => type !== "text");
    expect(kinds).toEqual(["call", "result"]);
  },
);
