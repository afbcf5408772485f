import { once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, it, onTestFinished } from "vitest";
import { AgentClient } from "../../src/client/index.js";
import { agentFolder, onMessage, serve } from "../support/server.js";
import { chatWith, counter, transcript } from "./agents.js";
import { dormer, lineWith, paste } from "./processes.js";

const chat = (url, args, options = {}) => dormer(["chat", "--url", url, ...args], options);
const serveBody = (body) => serve(agentFolder(onMessage(body)));
const ECHO = `if (input.text === "boom") throw new RangeError("no luck");
  await ctx.sendMessage("<" + input.text + ">");`;

describe("choosing the server and the agent", () => {
  it("takes the first word for the agent only if there is one of that name", async () => {
    const { url } = await serveBody(ECHO);
    expect((await chat(url, ["agent", "hi", "there"]).exit).stdout).toBe("<hi there>\n");
    expect((await chat(url, ["hi", "there"]).exit).stdout).toBe("<hi there>\n");
  });

  it("lists the choices when there are several", async () => {
    const { url } = await serve(counter("one"), counter("two", undefined, { id: "b" }));
    const { code, stderr } = await chat(url, ["c", "hi"]).exit;
    expect(code).toBe(1);
    expect(stderr).toContain('There is no agent "c"');
    expect((await paste(`${lineWith(stderr, " chat b")} hi`).exit).stdout).toBe("two 1\n");
  });

  it("says how to start a server when none answers", async () => {
    const server = await serve();
    expect((await chat(server.url, []).exit).stderr).toContain("has no agent running");
    await server.close();
    const { code, stderr } = await chat(server.url, []).exit;
    expect(code).toBe(1);
    expect(stderr).toMatch(/No Dormer server answers at .*\n.* dev\n$/);
  });

  it("reads DORMER_URL and DORMER_KEY, and never prints the key", async () => {
    const keys = new Set();
    const server = createServer((request, response) => {
      keys.add(request.headers.authorization);
      response.writeHead(401).end(JSON.stringify({ title: "Unknown key." }));
    }).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close());
    await once(server, "listening");

    const env = { DORMER_URL: `http://127.0.0.1:${server.address().port}`, DORMER_KEY: "k3y" };
    const { code, stderr } = await dormer(["chat"], { env }).exit;
    expect([code, ...keys]).toEqual([1, "Bearer k3y"]);
    expect(stderr).toMatch(/Unknown key.*\n.*--key/);
    expect(stderr).not.toContain("k3y");
    expect((await dormer(["chat", "--help"], { env }).exit).stdout).not.toContain("k3y");
  });
});

describe("replies", () => {
  it("sends piped lines one by one, and fails if any turn failed", async () => {
    const { url } = await serveBody(ECHO);
    const good = await chat(url, [], { input: "a\r\n\nb" }).exit;
    expect(good).toMatchObject({ code: 0, stdout: "<a>\n<b>\n" });
    const bad = await chat(url, [], { input: "a\nboom\nb\n" }).exit;
    expect(bad).toMatchObject({ code: 1, stdout: "<a>\n<b>\n" });
    expect(bad.stderr).toContain("RangeError: no luck\n");
    expect((await chat(url, ["boom"]).exit).code).toBe(1);
  });

  it("shows custom events on lines of their own", async () => {
    const { url } = await serveBody(`const message = await ctx.sendMessage("before");
      await ctx.emit("saved", { id: 7 }); await message.streamToken("after");`);
    expect((await chat(url, ["hi"]).exit).stdout).toBe('before\n[saved] {"id":7}\nafter\n');
  });

  it("escapes control characters, and keeps their meaning in JSON", async () => {
    const { url } = await serveBody(ECHO);
    const text = "\x1b]0;title\x07\x9b\u202e";
    const escaped = "<\\u001b]0;title\\u0007\\u009b\\u202e>";
    expect((await chat(url, [text]).exit).stdout).toBe(`${escaped}\n`);

    const { stdout } = await chat(url, ["--json", "--session", "s1", text]).exit;
    expect(stdout).toContain(escaped);
    const lines = stdout.trim().split("\n");
    const history = await new AgentClient(url).getBranchEvents("s1", "main");
    expect(lines.map((line) => JSON.parse(line))).toEqual(history);
  });

  it("prints all of a long reply, and stops quietly if its reader leaves", async () => {
    const { url } = await serveBody(`await ctx.sendMessage("line\\n".repeat(400_000));`);
    expect((await chat(url, ["hi"]).exit).stdout).toHaveLength(2_000_000);
    const cut = chat(url, ["--session", "s1", "hi"]);
    cut.child.stdout.once("data", () => cut.child.stdout.destroy());
    expect(await cut.exit).toMatchObject({ code: 0, stderr: "" });
  });

  it("prints a line that resumes the session, with its history", async () => {
    const { url } = await serve(counter("turn"));
    const { stderr } = await chat(url, ["first"]).exit;
    const resume = lineWith(stderr, "To carry on: ").slice("To carry on: ".length);
    expect(await paste(resume, { input: "second\n" }).exit).toEqual({
      code: 0,
      stdout: "turn 2\n",
      stderr: "you> first\nagent> turn 1\n",
    });
  });
});

describe("questions", () => {
  const PERMISSION = `ctx.requestPermission({ name: "pay", arguments: { sum: 5 }, description: "Rent" })`;
  const COLOUR = `ctx.ask("Which?", { options: ["red", "blue"] })`;
  const SIZE = `ctx.ask("Which?", { options: ["2", "1"] })`;
  const MORE = `ctx.requestContinuation({ currentIteration: 3, maxIterations: 3 })`;
  const asking = (call) => serveBody(`await ctx.sendMessage(JSON.stringify(await ${call}));`);

  it.each([
    [PERMISSION, "Yes", 'Rent\nAllow pay({"sum":5})?', { approved: true }],
    [PERMISSION, "", "Allow pay", { approved: false }],
    [PERMISSION, "yes, but later", "Allow pay", { approved: false, reason: "yes, but later" }],
    [COLOUR, "2", "Which?\n  1) red\n  2) blue", "blue"],
    [COLOUR, "\ngreen", "Which?", "green"],
    [SIZE, "1", "Which?", "1"],
    [MORE, "y", "step 3 of 3", { approved: true }],
    [MORE, "n", "step 3 of 3", { approved: false }],
  ])("answers %s with %j", async (call, answer, shown, result) => {
    const { url } = await asking(call);
    const { code, stdout, stderr } = await chat(url, [], { input: `go\n${answer}\n` }).exit;
    expect(stderr).toContain(shown);
    expect({ code, result: JSON.parse(stdout) }).toMatchObject({ code: 0, result });
  });

  it("leaves a question open when the input ends, for a later command to answer", async () => {
    const { url } = await asking(PERMISSION);
    const first = await chat(url, ["--session", "s1", "go"], { input: "" }).exit;
    expect(first.code).toBe(1);
    expect(first.stderr).toMatch(/stays open.\nTo carry on: .* --session s1/);
    const second = await chat(url, ["--session", "s1"], { input: "y\n" }).exit;
    expect(second).toMatchObject({ code: 0, stdout: '{"approved":true}\n' });
  });

  it("does not take a message on the command line for an answer", async () => {
    const { url } = await serveBody(`const result = input.text === "go" && await ${PERMISSION};
      await ctx.sendMessage(input.text + " " + (result.approved ?? "plain"));`);
    await chat(url, ["--session", "s1", "go"], { input: "" }).exit;
    const second = await chat(url, ["--session", "s1", "y"], { input: "" }).exit;
    expect(second).toMatchObject({ code: 0, stdout: "go false\ny plain\n" });
  });
});

describe("interruptions", () => {
  it("streams, and on Ctrl-C stops the turn and sends no more", async () => {
    const { url } = await serveBody(`await ctx.sendMessage("so far"); await sleep(60_000);`);
    const running = chat(url, ["--session", "s1"], { input: "one\ntwo\n" });
    await running.waitFor("so far");
    running.child.kill("SIGINT");
    expect(await running.exit).toEqual({ code: 130, stdout: "so far\n", stderr: "Stopped.\n" });
    expect(await chatWith(url).getRuns()).toMatchObject([{ status: "cancelled" }]);
  });

  it("carries a reply and its question across a restart of the server", async () => {
    const server = await serveBody(`const message = await ctx.sendMessage("Hello ");
      await message.streamToken(await ctx.ask("Name?"));`);
    const running = chat(server.url, ["--session", "s1", "go"]);
    await running.waitFor("Name?");
    await server.restart(async () => {
      await running.waitFor("Reconnecting");
      running.type("Ada");
    });
    expect(await running.exit).toMatchObject({ code: 0, stdout: "Hello \nAda\n" });
    expect(running.stderr.match(/Name\?/g)).toHaveLength(1);
    expect(await transcript(server.url)).toEqual(["go", "Hello Ada"]);
  });

  it("fails when its session is deleted", async () => {
    const { url } = await serveBody(ECHO);
    const running = chat(url, ["--session", "s1"]);
    await running.after(() => running.type("a"), "<a>");
    await new AgentClient(url).deleteSession("s1");
    const { code, stderr } = await running.exit;
    expect(code).toBe(1);
    expect(stderr).toContain('"s1"');
    expect(stderr).not.toContain("To carry on");
  });
});

it("prints a character whose halves arrive apart", async () => {
  const { url } = await serveBody(`
    const message = await ctx.sendMessage();
    for (const half of "a😀".split("")) await message.streamToken(half).then(() => sleep(40));`);
  expect((await chat(url, ["hi"]).exit).stdout).toBe("a😀\n");
});
