import { describe, expect, it } from "vitest";
import { ofType, typesOf } from "../support/wire.js";
import { asking, start } from "./fixtures.js";

describe("a client tool", () => {
  const LOCATE = asking(`ctx.callClientTool("locate", { precise: true })`);
  const CALL = "CLIENT_TOOL_INVOKE_REQUEST";
  const result = ({ requestId }, fields) => ({
    type: "CLIENT_TOOL_INVOKE_RESPONSE",
    requestId,
    ...fields,
  });
  const HERE = { success: true, content: [{ type: "text", text: "here" }] };

  it("gives the agent its text, its JSON, or its failure", async () => {
    const { chat } = await start(LOCATE);
    const outcomes = [];
    for (const fields of [
      HERE,
      { success: true, content: [{ type: "json", value: [1] }] },
      { success: false, content: [], errorMessage: "No signal." },
    ]) {
      const tab = await chat.listen("sse");
      const runId = await chat.send("go");
      const call = await tab.heard(CALL);
      expect(call).toMatchObject({ toolName: "locate", arguments: { precise: true } });
      await chat.respond(result(call, fields));
      outcomes.push(...(await chat.completed(runId)).emitted);
    }
    expect(outcomes).toEqual(["here", [1], "ClientToolError: No signal."]);
  });

  it.each([
    ["sender", "sender"],
    ["bare", "newest"],
  ])("asked for by the tab %s runs only in %s, and never from history", async (sender, runner) => {
    const { chat } = await start(LOCATE);
    const tabs = {};
    for (const [id, tools] of Object.entries({
      sender: "locate",
      newest: "locate",
      bare: "other",
    })) {
      tabs[id] = await chat.listen("ws", `?responderId=${id}&tools=${tools}`);
      // The server answers a frame only once it knows the tab's tools.
      tabs[id].send({});
      await tabs[id].heard("INPUT_REJECTED");
    }
    const runId = await chat.send({ text: "go", responderId: sender });
    tabs[runner].send(result(await tabs[runner].heard(CALL), HERE));
    await chat.completed(runId);
    tabs.reloaded = await chat.listen("ws", "?after=0");
    for (const tab of Object.values(tabs)) await tab.heardEnd(runId);
    expect(Object.keys(tabs).filter((id) => ofType(tabs[id].frames, CALL).length > 0)).toEqual([
      runner,
    ]);
  });

  it("waits for a client to connect", async () => {
    const { chat } = await start(LOCATE);
    const runId = await chat.send("go");
    await chat.logged("AGENT_REQUEST_STARTED");
    const tab = await chat.listen("ws");
    tab.send(result(await tab.heard(CALL), HERE));
    expect((await chat.completed(runId)).emitted).toEqual(["here"]);
  });

  it("fails at its deadline when its tab reloads, and is not run again", async () => {
    const { chat } = await start(asking(`ctx.callClientTool("locate", {}, { timeoutMs: 4000 })`));
    const tab = await chat.listen("ws", "?responderId=before&tools=locate");
    const runId = await chat.send("go");
    await tab.heard(CALL);
    tab.close();
    const reloaded = await chat.listen("ws", "?responderId=after&tools=locate&after=0");
    await reloaded.heardEnd(runId);
    expect((await reloaded.heard("result")).payload).toMatch(/^RequestExpiredError.*"locate"/);
    expect(typesOf(reloaded.frames)).not.toContain(CALL);
  });
});
