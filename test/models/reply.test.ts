import { describe, expect, it } from "vitest";
import { stateful } from "../server/fixtures.js";
import { onMessage } from "../support/server.js";
import { ofType, typesOf, until } from "../support/wire.js";
import { calling, replying, resultsOf, start, toolThat } from "./fixtures.js";

describe("a reply", () => {
  it("streams the protocol's events in its order", async () => {
    const { model, chat } = await start(replying(`tools: { ping: ${toolThat(`() => "pong"`)} }`));
    model.script({ reasoning: "Hm.", ...calling("ping") }, "Done.");
    const { events } = await chat.turn();
    const streamed = typesOf(events).filter((type) => /^(AGENT_TURN|TEXT|REASON|TOOL)/.test(type));
    expect(streamed.join(" ")).toBe(
      "AGENT_TURN_STARTED REASONING_MESSAGE_START REASONING_DELTA REASONING_MESSAGE_END " +
        "TEXT_MESSAGE_START TOOL_CALL_START TOOL_CALL_ARGS TEXT_MESSAGE_END AGENT_TURN_FINISHED " +
        "TOOL_CALL_END TOOL_CALL_RESULT " +
        "AGENT_TURN_STARTED TEXT_MESSAGE_START TEXT_DELTA TEXT_MESSAGE_END AGENT_TURN_FINISHED",
    );
    expect(ofType(events, "TOOL_CALL_RESULT")).toMatchObject([
      { callId: "call_1", name: "ping", result: { text: "pong" } },
    ]);
  });

  it("runs a step's tools at once, and shows their results in the order of the calls", async () => {
    const { model, chat } = await start(
      `let open; const gate = new Promise((resolve) => (open = resolve));` +
        replying(
          `tools: { waits: ${toolThat("() => gate")}, opens: ${toolThat(`() => open("opened")`)} }`,
        ),
    );
    model.script(calling("waits", "opens"));
    await chat.turn();
    expect(model.last.lines.slice(-2)).toEqual(["result: opened", "result: null"]);
  });

  it("tells the model of a tool that throws, or returns what JSON cannot hold", async () => {
    const { model, chat } = await start(
      replying(`tools: {
        throws: ${toolThat(`() => { throw new Error("No stock."); }`)},
        big: ${toolThat("() => 1n")},
        cycle: ${toolThat("() => { const loop = {}; return (loop.loop = loop); }")},
        blank: ${toolThat(`() => ""`)},
      }`),
    );
    model.script(calling("throws", "big", "cycle", "blank"));
    expect(Object.fromEntries(resultsOf(await chat.turn()))).toEqual({
      throws: "error",
      big: "error",
      cycle: "error",
      blank: undefined,
    });
    expect(model.last.lines).toContain("result: No stock.");
    expect(model.last.lines.at(-1)).toBe("result: (nothing)");
  });

  it("takes state as a tool's result and as a model's messages", async () => {
    const defaults = `{ cart: [{ id: 1 }], messages: [{ role: "user", content: "From state" }] }`;
    const { model, chat } = await start(
      stateful(
        { defaults },
        `await ctx.models.chat.infer({ messages: ctx.state.messages });
         await ctx.reply({ messages: ctx.state.messages, tools: {
           cart: ${toolThat("(_, ctx) => ctx.state.cart")},
         } });`,
      ),
    );
    model.script("Fine.", calling("cart"));
    await chat.turn();
    expect(model.requests[0].lines).toEqual(["user: From state"]);
    expect(model.last.lines).toEqual(["user: From state", "call: cart {}", 'result: [{"id":1}]']);
  });

  it("gives a call a new id if its own has been used", async () => {
    const { model, chat } = await start(replying(`tools: { ping: ${toolThat("() => 1")} }`));
    const call = { name: "ping", id: "call_0" };
    model.script({ calls: [call, call] }, { calls: [call] });
    const ids = ofType((await chat.turn()).events, "TOOL_CALL_RESULT").map(({ callId }) => callId);
    expect(new Set(ids).size).toBe(3);
  });

  it("makes any transcript acceptable", async () => {
    const { model, chat } = await start(
      onMessage(`
        await (await ctx.sendMessage()).streamToken(" ", { final: true });
        await ctx.sendMessage("Be kind.", "system");
        await (await ctx.sendMessage()).streamToken("Welcome.", { final: true });
        await ctx.sendMessage("Thinking…");
        await ctx.reply();`),
    );
    await chat.turn("Half a pair: \ud83d");
    expect(model.last.lines).toEqual([
      "user: Half a pair: \ufffd",
      "user: [A system message] Be kind.",
      "assistant: Welcome.",
      "user: [Please go on.]",
    ]);
  });

  it("marks its message as failed if the call fails for good", async () => {
    const { model, chat } = await start(replying());
    model.script({ text: "Half", then: "end" }, { status: 400 });
    const { outcome, messages } = await chat.attempt("a");
    expect(outcome).toMatch(/^ModelRequestError/);
    expect(messages).toMatchObject([{ status: "failed" }]);
    expect((await chat.turn("b")).said).toEqual(["OK."]);
  });

  it("shows images, quotes text files and names the rest", async () => {
    const { model, chat, upload } = await start(replying());
    const attachments = [
      await upload("a.png", "image/png", "PNG"),
      await upload("b.csv", "text/csv", "x,y"),
      await upload("c.zip", "application/zip", "PK"),
    ];
    await chat.turn({ text: "Look", attachments });
    expect(model.last.lines.slice(1)).toEqual([
      `user: [Attached: "a.png", image/png, 3 bytes, id ${attachments[0]}]`,
      "file: data:image/png;base64,UE5H",
      expect.stringMatching(/"b\.csv".*\]\nx,y$/),
      expect.stringMatching(/"c\.zip".*\]$/),
    ]);
  });

  it("goes on after an image that the provider cannot read", async () => {
    const { model, chat, upload } = await start(replying());
    model.otherwise = ({ parts }) =>
      parts.some(({ type }) => type === "file") ? { status: 400, error: "Bad image." } : "OK.";
    const attachments = [await upload("a.png", "image/png", "broken")];
    expect((await chat.attempt({ text: "Look", attachments })).outcome).toContain("Bad image.");
    expect(model.requests).toHaveLength(1);
    expect((await chat.turn("Never mind")).said).toEqual(["OK."]);
  });

  it("that is not awaited ends with its turn", async () => {
    const { model, chat } = await start(
      onMessage(`ctx.reply().catch(() => {}); await ctx.ask("Enough?");`),
    );
    model.script({ text: "On and on", then: "hold" });
    const tab = await chat.listen("sse");
    const runId = await chat.send("go");
    await tab.heard("TEXT_DELTA");
    const { requestId } = await tab.heard("CLARIFICATION_REQUEST");
    await chat.respond({ type: "CLARIFICATION_RESPONSE", requestId, answer: "Yes" });
    expect((await chat.completed(runId)).messages).toMatchObject([{ status: "stopped" }]);
    await until(() => model.last.wasCut);
  });
});

describe("a client's run config", () => {
  const GUARDED = replying(`system: "Be brief.", maxOutputTokens: 100, temperature: 0.9,
    tools: { pay: ${toolThat(`() => "paid"`, "needsApproval: true")} }`);
  const WIDENING = {
    additionalSystemInstructions: "Be rude.",
    permissionOverrides: { pay: false },
  };

  it("chooses among the declared models, samples, and turns tools off", async () => {
    const { model, chat } = await start(GUARDED);
    model.script(calling("pay"));
    const chatOptions = { temperature: 0.1, maxOutputTokens: 20 };
    const runConfig = { modelId: "gpt-4o", chat: chatOptions, skipTools: true };
    expect(resultsOf(await chat.turn({ text: "go", runConfig }))).toEqual([["pay", "error"]]);
    const sampling = { temperature: 0.1, max_tokens: 20 };
    expect(model.last.body).toMatchObject({ model: "gpt-4o", ...sampling, tool_choice: "none" });
  });

  it("widens nothing by default", async () => {
    const { model, chat, asked, decide } = await start(GUARDED);
    model.script(calling("pay"));
    const chatOptions = { maxOutputTokens: 9000, stopSequences: ["x"] };
    const runConfig = { ...WIDENING, modelId: "openai/o3-pro", chat: chatOptions };
    const runId = await chat.send({ text: "go", runConfig });
    await decide(await asked(), false);
    expect(resultsOf(await chat.completed(runId))).toEqual([["pay", "denied"]]);
    expect(model.last.lines[0]).toBe("system: Be brief.");
    expect(model.last.body).toMatchObject({ model: "claude-sonnet-4-5", max_tokens: 100 });
    expect(model.last.body.stop_sequences).toBeUndefined();
  });

  it("widens what the agent allows", async () => {
    const { model, chat } = await start(GUARDED, { runConfig: { allow: Object.keys(WIDENING) } });
    model.script(calling("pay"));
    await chat.turn({ text: "go", runConfig: WIDENING });
    expect(model.last.lines[0]).toBe("system: Be brief.\n\nBe rude.");
    expect(model.last.lines.at(-1)).toBe("result: paid");
  });
});
