import { describe, expect, it, vi } from "vitest";
import {
  custom,
  deferred,
  question,
  record,
  runCompleted,
  runStarted,
  SCOPE,
  toolCall,
} from "./fixtures.js";
import { problem, scriptedServer } from "./scripted-server.js";

describe.each(["sse", "websocket"])("over %s", (transport) => {
  async function connect(config?) {
    const server = await scriptedServer(transport);
    const client = server.client(config);
    const chat = client.chat.session(SCOPE);
    const heard = record(client);
    await chat.subscribeLive();
    const sent = (type) => server.inputs.filter((input) => input.type === type);
    /** Resolves once the client has heard the events. */
    const show = async (...events) => {
      const count = heard.events.length + events.length;
      server.append(...events);
      await expect.poll(() => heard.events.length).toBe(count);
    };
    return { server, client, chat, heard, sent, show };
  }

  describe("turn inputs", () => {
    it("retries with the same id, and lets no later input overtake", async () => {
      const { server, chat } = await connect();
      const failures = ["drop", problem(503, "Restarting."), { status: 502 }];
      server.onInput = () => failures.shift();
      const [receipt] = await Promise.all([chat.submitText("one"), chat.submitText("two")]);

      expect(server.inputs.map((input) => input.text).join()).toBe("one,one,one,one,two");
      expect(new Set(server.inputs.map((input) => input.inputId)).size).toBe(2);
      expect(server.inputs[0].via).toBe(transport);
      expect(receipt).toEqual({ runtimeRunId: `run-${server.inputs[0].inputId}` });
    });

    it("does not retry a refusal, which holds up nothing", async () => {
      const { server, chat } = await connect();
      server.onInput = ({ text }) => (text === "one" ? problem(429, "Queue full.") : undefined);
      const results = await Promise.allSettled([chat.submitText("one"), chat.submitText("two")]);
      expect(results).toMatchObject([{ reason: { message: "Queue full." } }, { value: {} }]);
      expect(server.inputs).toHaveLength(2);
    });

    it("gives up when its time is over or its signal aborts", async () => {
      const { server, chat } = await connect({ retryForMs: 200 });
      server.onInput = () => problem(503, "Still down.");
      const controller = new AbortController();
      const first = chat.submitText("one");
      const second = chat.submitText("two", { signal: controller.signal });
      controller.abort();

      await expect(second).rejects.toMatchObject({ code: "ABORTED" });
      await expect(first).rejects.toThrow("Still down.");
      server.onInput = () => undefined;
      await chat.submitText("three");
      expect(new Set(server.inputs.map((input) => input.text))).toEqual(new Set(["one", "three"]));
    });

    it("takes missing ids from the last ones used, and HTTP for a scope with no stream", async () => {
      const { server, client } = await connect();
      await client.run({ type: "ping", payload: 1, sessionId: "other" });
      await client.run({ type: "ping", payload: 2 });
      const expected = { path: "/agents/a/sessions/other/branches/main/inputs", via: "sse" };
      expect(server.inputs).toMatchObject([expected, expected]);
      await expect(server.client().run({ type: "ping", payload: 3 })).rejects.toThrow("agentId");
    });

    it("lets a handler await a send and the end of its turn", async () => {
      const { server, client, chat } = await connect();
      server.onInput = ({ inputId }) => server.append(runCompleted(`run-${inputId}`));
      const ended = deferred();
      client.on("note", async () => {
        const { runtimeRunId } = await chat.submitText("from a handler");
        ended.resolve(await chat.waitForRun(runtimeRunId));
      });
      server.append(custom(1));
      expect(await ended.promise).toMatchObject({ sequenceNumber: 2 });
    });

    it("answers a question where it was asked", async () => {
      const { server, client, show } = await connect();
      await show(question("q"));
      await client.run({ type: "ping", payload: 1, sessionId: "other" });
      await client.run({ type: "PERMISSION_RESPONSE", permissionId: "q", approved: true });
      expect(server.inputs[1].path).toContain("/sessions/s/");
    });
  });

  describe("Stop", () => {
    it("names the active run, and is then safe to retry", async () => {
      const { server, chat, show } = await connect();
      await show(runStarted("r1"));
      const answers = ["drop", problem(409, "No run is active.")];
      server.onInput = () => answers.shift();
      await chat.cancelActiveTurn();
      expect(server.inputs.map((input) => input.runtimeRunId)).toEqual(["r1", "r1"]);
    });

    it("is sent once if it names no run, after the input that it follows", async () => {
      const { server, chat } = await connect();
      const answers = ["drop", undefined, "drop"];
      server.onInput = () => answers.shift();
      void chat.submitText("one");
      await expect(chat.cancelActiveTurn()).rejects.toMatchObject({ code: "NETWORK_ERROR" });
      expect(server.inputs.map((input) => input.text ?? "Stop")).toEqual(["one", "one", "Stop"]);
    });
  });

  describe("waitForRun", () => {
    it("follows an input into the run that heard it, with no request", async () => {
      const { server, chat, show } = await connect();
      await show(runStarted("host"));
      const { runtimeRunId } = await chat.submitText("steer");
      const ended = chat.waitForRun(runtimeRunId);
      await show({ type: "INPUT_JOINED", runtimeRunId, joinedRunId: "host" }, runCompleted("host"));

      expect(await ended).toMatchObject({ runtimeRunId: "host" });
      expect(await chat.waitForRun(runtimeRunId)).toBe(await ended);
      expect(server.requests.filter(({ path }) => path.includes("/runs/"))).toEqual([]);
    });

    it("asks the server about a run that it has forgotten", async () => {
      const { server, chat, show } = await connect();
      await show(...Array.from({ length: 2000 }, (_, index) => runCompleted(`r${index}`)));
      const body = { runtimeRunId: "r0", status: "failed", completedAt: "", error: { type: "E" } };
      server.intercept = () => ({ status: 200, body });
      expect(await chat.waitForRun("r0")).toMatchObject({ cancelled: false, errorType: "E" });
    });

    it("rejects for an unknown run, on its signal, and on stop", async () => {
      const { client, chat, show } = await connect();
      await expect(chat.waitForRun("unknown")).rejects.toMatchObject({ code: "NOT_FOUND" });
      await show(runStarted("r"));
      const signal = AbortSignal.timeout(1);
      await expect(chat.waitForRun("r", { signal })).rejects.toMatchObject({ code: "ABORTED" });
      const waiting = chat.waitForRun("r");
      client.abort();
      await expect(waiting).rejects.toThrow("The live connection was closed.");
    });
  });

  describe("client tools", () => {
    const ANSWER = "CLIENT_TOOL_INVOKE_RESPONSE";

    it("declares them before the next input, with that input, and on reconnecting", async () => {
      const { server, client, chat } = await connect();
      client.tools.register("x", String).register("y", String);
      await chat.submitText("hi");
      const { responderId } = client;
      const clientToolHarnesses = [{ tools: [{ name: "x" }, { name: "y" }] }];
      expect(server.inputs).toMatchObject([
        { type: "CLIENT_TOOLS_DECLARATION", responderId, tools: ["x", "y"] },
        { responderId, runConfig: { clientToolInput: { clientToolHarnesses } } },
      ]);

      server.stream.drop();
      await expect.poll(() => server.stream.query).toMatchObject({ responderId, tools: "x,y" });
    });

    it("runs them side by side, while a handler is waiting", async () => {
      const { server, client, sent } = await connect();
      const slow = deferred();
      client.on("note", () => new Promise(() => {}));
      client.tools.register("slow", () => slow.promise).register("fast", () => "fast");
      server.append(custom(1));
      server.stream.send({ notices: [toolCall("1", "slow"), toolCall("2", "fast")] });

      await expect.poll(() => sent(ANSWER)).toMatchObject([{ requestId: "2" }]);
      slow.resolve("slow");
      await expect.poll(() => sent(ANSWER)).toHaveLength(2);
    });

    it("runs a repeated call once, and sends its answer again", async () => {
      const { server, client, heard, sent } = await connect();
      const handler = vi.fn(() => "result");
      client.tools.register("tool", handler);
      for (const count of [1, 2]) {
        server.stream.send({ notices: [toolCall("1", "tool")] });
        await expect.poll(() => sent(ANSWER)).toHaveLength(count);
      }
      expect(sent(ANSWER)[1].content).toEqual([{ type: "text", text: "result" }]);
      expect(handler).toHaveBeenCalledOnce();
      expect(heard.events).toHaveLength(1);
    });

    it("fails the call at once when its result cannot be sent", async () => {
      const { server, client, heard, sent } = await connect();
      client.tools.register("tool", () => ({ size: 1n }));
      server.stream.send({ notices: [toolCall("1", "tool")] });
      await expect.poll(() => sent(ANSWER)).toMatchObject([{ requestId: "1", success: false }]);
      expect(heard.errors).toMatchObject([{ code: "VALIDATION_ERROR" }]);
    });

    it("leaves alone a call that is meant for another client", async () => {
      const { server, client, sent } = await connect({ responderGroups: ["desk"] });
      client.tools.register("tool", () => "result");
      const targets = [
        { responderId: "someone else" },
        { responderGroup: "mobile" },
        { requiredCapabilities: ["camera"] },
        { responderGroup: "desk", requiredCapabilities: ["client-tool:tool"] },
      ];
      const notices = targets.map((target, index) =>
        toolCall(`${index}`, "tool", { responsePolicy: "targetedResponder", target }),
      );
      server.stream.send({ notices });
      await expect.poll(() => sent(ANSWER)).toMatchObject([{ requestId: "3" }]);
    });
  });
});
