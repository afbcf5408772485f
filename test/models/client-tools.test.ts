import { expect, it, onTestFinished } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { until } from "../support/wire.js";
import { calling, replying, resultsOf, start, toolThat } from "./fixtures.js";

const CALL = "CLIENT_TOOL_INVOKE_REQUEST";
const define = (name, rest = {}) => ({ name, description: name, parametersSchema: {}, ...rest });
const harness = (name, tools, rest = {}) => ({ name, description: name, tools, ...rest });
const offering = (clientToolHarnesses, rest = {}) => ({
  text: "go",
  runConfig: { clientToolInput: { clientToolHarnesses, ...rest } },
});

/** Runs a turn in which one client tool is called, and answers it. */
async function turnAnswering(chat, input, answer) {
  const tab = await chat.listen("ws");
  const runId = await chat.send(input);
  const { requestId } = await tab.heard(CALL);
  tab.send({
    type: "CLIENT_TOOL_INVOKE_RESPONSE",
    requestId,
    success: true,
    content: [],
    ...answer,
  });
  return chat.completed(runId);
}

it("runs an instant and a slow tool once each, and calls the model once with both", async () => {
  const { server, model } = await start(replying());
  const client = new AgentClient(server.url);
  const ran = [];
  let finishSlow;
  client.tools.register("instant", () => (ran.push("instant"), { at: "once" }), define("instant"));
  client.tools.register(
    "slow",
    () => (ran.push("slow"), new Promise((resolve) => (finishSlow = resolve))),
    define("slow"),
  );
  const chat = client.chat.session({ agentId: "agent", sessionId: "s" });
  const conversation = await chat.watch();
  onTestFinished(() => conversation.close());

  model.script(calling("slow", "instant"));
  const { runtimeRunId } = await chat.submitText("go");
  await until(() => conversation.messages.some(({ role }) => role === "tool"));
  expect(model.requests).toHaveLength(1);
  finishSlow("at last");
  await chat.waitForRun(runtimeRunId);
  expect(ran.sort()).toEqual(["instant", "slow"]);
  expect(model.requests).toHaveLength(2);
  expect(model.last.lines.slice(-2)).toEqual(["result: at last", 'result: {"at":"once"}']);
});

it("opens a collapsed harness and a skill when the model calls them", async () => {
  const { model, chat } = await start(replying());
  const documents = [{ documentId: "d", description: "Guide", content: "Click twice." }];
  const skill = {
    name: "tidy",
    description: "Tidies",
    references: [{ toolName: "erase" }],
    documents,
  };
  const editor = harness("editor", [define("type"), define("erase")], {
    startCollapsed: true,
    functionResult: "The editor is ready.",
    systemPrompt: "Type slowly.",
    skills: [skill],
  });
  model.script(calling("editor"), calling("tidy"));
  await chat.turn(offering([editor], { hiddenTools: ["erase"] }));
  expect(model.requests.map(({ tools }) => tools)).toEqual([
    ["editor"],
    ["type", "tidy"],
    ["type", "erase"],
  ]);
  expect(model.requests[0].lines).toEqual(["user: go"]);
  expect(model.last.lines[0]).toMatch(/^user: .*\nType slowly\.$/);
  expect(model.last.lines).toContain("result: The editor is ready.");
  expect(model.last.lines.at(-1)).toContain("Guide: Click twice.");
});

it("shows the client's context in the user's voice, and applies a tool's augmentation", async () => {
  const messages = `[{ role: "system", content: "Be brief." }, { role: "user", content: "Hi" }]`;
  const { model, chat } = await start(replying(`messages: ${messages}`));
  const input = offering([harness("page", [define("login")])], {
    context: [{ key: "page", description: "Page", value: "/login" }],
    state: { theme: "dark" },
  });
  const augmentation = {
    injectToolHarnesses: [harness("account", [define("logout")])],
    hideTools: ["login"],
    removeContext: ["page"],
    addContext: [{ description: "User", value: 7 }],
    patchState: { isIn: true },
  };
  model.script(calling("login"));
  await turnAnswering(chat, input, { augmentation });
  const [before, after] = model.requests;
  expect(before.lines[0]).toBe("system: Be brief.");
  expect(before.lines[1]).toMatch(/^user: .*\nPage: "\/login"\nState: {"theme":"dark"}$/);
  expect(after.lines[1]).toMatch(/^user: .*\nUser: 7\nState: {"theme":"dark","isIn":true}$/);
  expect(after.tools).toEqual(["logout"]);
});

it("shows the model a client's image, or its failure", async () => {
  const { model, chat } = await start(replying());
  const input = offering([harness("page", [define("look")])]);
  model.script(calling("look"), "A cat.", calling("look"));
  await turnAnswering(chat, input, {
    content: [{ type: "binary", mimeType: "image/png", data: "UE5H" }],
  });
  expect(model.last.body.messages.at(-1).content[0].content).toMatchObject([
    { type: "image", source: { data: "UE5H" } },
  ]);
  const failed = await turnAnswering(chat, input, { success: false, errorMessage: "No camera." });
  expect(resultsOf(failed)).toEqual([["look", "error"]]);
  expect(model.last.lines.at(-1)).toBe("result: No camera.");
});

it("checks arguments against a client's schema, unless that could be slow", async () => {
  const { model, chat } = await start(replying());
  const taking = (id) => ({ parametersSchema: { type: "object", properties: { id } } });
  const tools = [
    define("typed", taking({ type: "number" })),
    define("patterned", taking({ type: "string", pattern: "^b$" })),
  ];
  model.script({ calls: tools.map(({ name }) => ({ name, args: { id: "a" } })) });
  const run = await turnAnswering(chat, offering([harness("page", tools)]), {});
  expect(resultsOf(run)).toEqual([
    ["typed", "error"],
    ["patterned", "content"],
  ]);
});

it("lets no client replace the agent's own tool, and offers none if the agent says so", async () => {
  const { model, chat } = await start(
    replying(`clientTools: input.text === "go", tools: { pay: ${toolThat(`() => "own"`)} }`),
  );
  const input = offering([harness("page", [define("pay"), define("look")])]);
  model.script(calling("pay"));
  await chat.turn(input);
  expect(model.last.tools).toEqual(["pay", "look"]);
  expect(model.last.lines.at(-1)).toBe("result: own");
  await chat.turn({ ...input, text: "without" });
  expect(model.last.tools).toEqual(["pay"]);
});
