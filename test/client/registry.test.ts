import { describe, expect, it } from "vitest";
import {
  ClientToolRegistry,
  createCollapsedToolHarness,
  createExpandedToolHarness,
  createTextResponse,
} from "../../src/client/index.js";
import { withHarnesses } from "../../src/client/tools/registry.js";
import { toolCall } from "./fixtures.js";

const definition = (name) => ({ name, description: name, parametersSchema: {} });
const harness = (name, ...tools) => createExpandedToolHarness(name, tools.map(definition));
const invoke = (handler) =>
  new ClientToolRegistry().register("tool", handler).handleInvoke(toolCall("r", "tool"));
const outline = (harnesses) =>
  harnesses.map(({ name, tools }) => `${name}: ${tools.map((tool) => tool.name)}`);

describe("results", () => {
  const parts = [
    { type: "text", text: "see" },
    { type: "binary", mimeType: "image/png", data: "AA==" },
  ];

  it.each([
    ["a string", "hi", [{ type: "text", text: "hi" }]],
    ["an object", { a: 1 }, [{ type: "json", value: { a: 1 } }]],
    ["nothing", undefined, [{ type: "json" }]],
    ["content", parts, parts],
    ["an array of other things", [1, 2], [{ type: "json", value: [1, 2] }]],
    ["an empty array", [], [{ type: "json", value: [] }]],
    ["rows with a type", [{ type: "text" }], [{ type: "json", value: [{ type: "text" }] }]],
  ])("sends %s as the right content", async (_kind, result, content) => {
    const type = "CLIENT_TOOL_INVOKE_RESPONSE";
    expect(await invoke(async () => result)).toEqual({
      type,
      requestId: "r",
      success: true,
      content,
    });
  });

  it("sends a whole response as it is", async () => {
    const response = createTextResponse("r", "done", { hideTools: ["tool"] });
    expect(await invoke(() => response)).toEqual(response);
  });

  it("answers with a failure when the handler throws or is missing", async () => {
    const failure = { success: false, content: [] };
    const thrown = await invoke(() => Promise.reject(new Error("No camera")));
    expect(thrown).toMatchObject({ ...failure, errorMessage: "No camera" });

    const missing = await new ClientToolRegistry().handleInvoke(toolCall("r", "zoom"));
    expect(missing).toMatchObject({ ...failure, errorMessage: expect.stringContaining("zoom") });
  });
});

describe("names", () => {
  it("knows a tool by the last part of its name, and the later one wins", async () => {
    const tools = new ClientToolRegistry().register("a.x", () => "a").register(" b.x ", () => "b");
    expect((await tools.handleInvoke(toolCall("r", "c.x"))).content[0].text).toBe("b");
    expect(tools.unregister("x").canHandle("x")).toBe(false);
  });

  it("takes any name with a fallback, which adds no capability", () => {
    const tools = new ClientToolRegistry().register("x", String).registerFallback(String);
    expect(tools.canHandle("other")).toBe(true);
    expect(tools).toMatchObject({ names: ["x", "*"], capabilities: ["client-tool:x"] });
    tools.clear();
    expect(tools.names).toEqual([]);
  });

  it.each(["", "a,b", "*", "a."])("refuses the name %j", (name) => {
    expect(() => new ClientToolRegistry().register(name, String)).toThrow("cannot name a tool");
  });
});

describe("harnesses", () => {
  it("puts named handlers in one expanded harness", () => {
    const described = { description: "Zooms", parametersSchema: { type: "object" } };
    const tools = new ClientToolRegistry().register("x", String).register("y", String, described);
    expect(tools.clientToolHarnesses).toMatchObject([
      { startCollapsed: false, tools: [{ name: "x" }, { name: "y", ...described }] },
    ]);
  });

  it("offers only the tools that are still registered", () => {
    const page = createCollapsedToolHarness("page", "The page", ["x", "y"].map(definition));
    const tools = new ClientToolRegistry().registerToolHarness(page, String).unregister("x");
    expect(tools.clientToolHarnesses).toEqual([{ ...page, tools: [definition("y")] }]);

    tools.registerToolHarness(harness("page", "z"), String);
    expect(tools.names).toEqual(["z"]);
  });

  it("lets the caller's own harnesses and tools win", () => {
    const own = { modelId: "m", clientToolInput: { clientToolHarnesses: [harness("page", "x")] } };
    const merged = withHarnesses(own, [harness("page", "w"), harness("client", "x", "y")]);
    expect(outline(merged.clientToolInput.clientToolHarnesses)).toEqual(["page: x", "client: y"]);
    expect(merged.modelId).toBe("m");
    expect(withHarnesses(undefined, [])).toBeUndefined();
  });
});
