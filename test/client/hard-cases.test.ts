import { cpSync, rmSync } from "node:fs";
import { describe, expect, it, vi } from "vitest";
import { scratchFolder } from "../support/server.js";
import { deferred, textsOf } from "./fixtures.js";
import { counting, pageOf, realServer } from "./real-server.js";

const ECHO = counting(`await ctx.sendMessage("re " + input.text);`);
const CALLS_TOOL = counting(`await ctx.sendMessage(await ctx.callClientTool("where"));`);
const ASKS = counting(`
  const message = await ctx.sendMessage("May I? ");
  const { approved } = await ctx.requestPermission({ name: "refund" });
  await message.streamToken(approved ? "Done." : "Denied.");`);

const logged = ({ heard }) => heard.events.filter((event) => event.sequenceNumber);
const ofType = ({ heard }, type) => heard.events.filter((event) => event.type === type);

describe.each(["sse", "websocket"])("over %s", (transport) => {
  describe("resume", () => {
    it("neither doubles nor cuts text when the connection drops after each event", async () => {
      const source = counting(`
        const type = async (words, then = () => {}) => {
          const message = await ctx.sendMessage();
          for (const word of words) { await sleep(60); await message.streamToken(word); await then(); }
          await message.streamToken("", { final: true });
        };
        await type(["Let ", "me ", "look."], () => ctx.callClientTool("seen"));
        await type(["In ", await ctx.callClientTool("where"), "."]);`);
      const { proxy, openTab } = await realServer(transport, source);
      const where = vi.fn(() => "Oslo");
      // The agent waits for each call, so a slow client cannot get the whole turn in one frame.
      const tab = await openTab({ where, seen: () => "yes" });
      const { runtimeRunId } = await tab.chat.submitText("Where?");
      const dropping = tab.client.onAny(() => proxy.dropAll());
      await tab.chat.waitForRun(runtimeRunId);
      dropping.dispose();

      expect(textsOf(tab.conversation)).toEqual(["Where?", "Let me look.", "In Oslo."]);
      expect(tab.heard.statuses.filter((one) => one === "reconnecting").length).toBeGreaterThan(2);
      await expect.poll(() => tab.chat.getBranchEvents()).toStrictEqual(logged(tab));
      expect(where).toHaveBeenCalledOnce();
      expect(tab.heard.errors).toEqual([]);
    });

    it("settles the first send, and idles every tab, after a restart in mid-turn", async () => {
      const { server, openTab } = await realServer(transport, ASKS);
      const [sender, other] = [await openTab(), await openTab()];
      const ended = sender.say("Refund me");
      await expect.poll(() => other.conversation.status).toBe("waiting");
      await server.restart();

      const late = await openTab();
      await expect.poll(() => ofType(late, "PERMISSION_REQUEST")).toHaveLength(1);
      const answer = await late.chat.respond(late.conversation.requests[0], true);
      expect(answer).toMatchObject({ accepted: true });
      expect(await ended).toMatchObject({ cancelled: false });

      const fresh = pageOf((await openTab()).conversation);
      expect(fresh).toMatchObject({ status: "idle", state: { count: 1 }, requests: [] });
      expect(textsOf(fresh)).toEqual(["Refund me", "May I? Done."]);
      for (const tab of [sender, other, late]) {
        await expect.poll(() => pageOf(tab.conversation)).toEqual(fresh);
        expect(ofType(tab, "PERMISSION_REQUEST")).toHaveLength(1);
      }
    });

    it("delivers, in order, what was sent while the server was down", async () => {
      const { server, openTab } = await realServer(transport, ECHO);
      const { say, conversation } = await openTab();
      let turns;
      await server.restart(() => void (turns = Promise.all([say("1"), say("2")])));
      await turns;
      expect(textsOf(conversation)).toEqual(["1", "re 1", "2", "re 2"]);
    });

    it("shows the restored log after a restore from backup", async () => {
      const { server, openTab } = await realServer(transport, ECHO);
      const tab = await openTab();
      const backup = scratchFolder();
      await tab.say("kept");
      await server.restart(() => cpSync(server.data, backup, { recursive: true }));
      await tab.say("lost");
      await server.restart(() => {
        rmSync(server.data, { recursive: true });
        cpSync(backup, server.data, { recursive: true });
      });
      await (await openTab()).say("new");

      const restored = ["kept", "re kept", "new", "re new"];
      await expect.poll(() => textsOf(tab.conversation)).toEqual(restored);
      await expect.poll(() => tab.conversation.state).toEqual({ count: 2 });
      expect(ofType(tab, "STREAM_RESET")).toHaveLength(1);
    });
  });

  describe("duplicates", () => {
    it("makes six messages of three exchanges when an acknowledgement is lost", async () => {
      const { proxy, openTab } = await realServer(transport, ECHO);
      const [sender, other] = [await openTab(), await openTab()];
      await sender.say("1");
      proxy.loseNext = /202 Accepted|"status":202/;
      await sender.say("2");
      await sender.say("3");

      expect(proxy.losses).toBe(1);
      const fresh = pageOf((await openTab()).conversation);
      expect(textsOf(fresh)).toEqual(["1", "re 1", "2", "re 2", "3", "re 3"]);
      expect(pageOf(sender.conversation)).toEqual(fresh);
      await expect.poll(() => pageOf(other.conversation)).toEqual(fresh);
    });

    it.each([
      ["queue", ["1", "Oslo", "2", "Oslo"]],
      ["interrupt", ["1", "2", "Oslo"]],
      ["reject", ["1", "Oslo"]],
    ])("runs each call once when a send meets one under %s", async (whenBusy, texts) => {
      const { openTab } = await realServer(transport, CALLS_TOOL, { lifecycle: { whenBusy } });
      const result = deferred();
      const where = vi.fn(() => result.promise);
      const { chat, conversation, say } = await openTab({ where });
      const first = say("1");
      await expect.poll(() => where).toHaveBeenCalled();
      const second = await chat.submitText("2").catch((error) => error);
      result.resolve("Oslo");
      await first;
      if (whenBusy === "reject") expect(second.code).toBe("CONFLICT");
      else await chat.waitForRun(second.runtimeRunId);

      expect(textsOf(conversation)).toEqual(texts);
      const callIds = new Set(where.mock.calls.map(([request]) => request.callId));
      expect(where).toHaveBeenCalledTimes(whenBusy === "reject" ? 1 : 2);
      expect(where).toHaveBeenCalledTimes(callIds.size);
    });
  });

  describe("tabs", () => {
    it("streams to ten, and lets any of them stop the turn", async () => {
      const source = counting(`await ctx.sendMessage("So far"); await sleep(60_000);`);
      const { openTab } = await realServer(transport, source);
      const tabs = await Promise.all(Array.from({ length: 10 }, () => openTab()));
      const ended = tabs[0].say("Go");
      await expect.poll(() => textsOf(tabs[9].conversation)).toEqual(["Go", "So far"]);
      await tabs[9].chat.cancelActiveTurn();

      expect(await ended).toMatchObject({ cancelled: true });
      const fresh = pageOf((await openTab()).conversation);
      expect(fresh.messages[1]).toMatchObject({ text: "So far", status: "stopped" });
      for (const tab of tabs) await expect.poll(() => pageOf(tab.conversation)).toEqual(fresh);
    });

    it("runs a tool in the tab that sent the message, else in one that has it", async () => {
      const { openTab } = await realServer(transport, CALLS_TOOL);
      const calls = [];
      const named = (name) => ({ where: () => (calls.push(name), name) });
      const [first, second] = [await openTab(named("first")), await openTab(named("second"))];
      const without = await openTab();
      await first.say("?");
      await second.say("?");
      second.client.tools.unregister("where");
      await second.say("?");
      await without.say("?");
      expect(calls).toEqual(["first", "second", "first", "first"]);
    });
  });

  describe("client tools", () => {
    it("runs an instant and a slow tool side by side, once each", async () => {
      const source = counting(`
        const results = await Promise.all(["slow", "instant"].map((name) => ctx.callClientTool(name)));
        await ctx.sendMessage(JSON.stringify(results));`);
      const { openTab } = await realServer(transport, source);
      const result = deferred();
      const tools = { slow: vi.fn(() => result.promise), instant: vi.fn(() => [1, 2]) };
      const tab = await openTab(tools);
      tab.client.on("AGENT_REQUEST_RESOLVED", () => result.resolve({ late: true }));
      await tab.say("Go");

      expect(textsOf(tab.conversation)).toEqual(["Go", '[{"late":true},[1,2]]']);
      expect([tools.slow.mock.calls.length, tools.instant.mock.calls.length]).toEqual([1, 1]);
    });

    it("runs a call whose request was lost on the way", async () => {
      const { proxy, openTab } = await realServer(transport, CALLS_TOOL);
      const where = vi.fn(() => "Oslo");
      const tab = await openTab({ where });
      proxy.loseNext = /"notices"/;
      await tab.say("?");
      expect([proxy.losses, where.mock.calls.length]).toEqual([1, 1]);
      expect(textsOf(tab.conversation)).toEqual(["?", "Oslo"]);
    });

    it("fails a call at its deadline after a reload, and never runs one from history", async () => {
      const source = counting(`await ctx.callClientTool("where", {}, { timeoutMs: 4000 });`);
      const { openTab } = await realServer(transport, source);
      const results = ["Oslo", new Promise(() => {})];
      const before = await openTab({ where: () => results.shift() });
      await before.say("finishes");
      const { runtimeRunId } = await before.chat.submitText("hangs");
      await expect.poll(() => results).toEqual([]);
      before.conversation.close();

      const where = vi.fn();
      const { chat, conversation } = await openTab({ where });
      await chat.waitForRun(runtimeRunId);
      await expect.poll(() => conversation.error).toMatchObject({ type: "RequestExpiredError" });
      expect(where).not.toHaveBeenCalled();
    });
  });
});
