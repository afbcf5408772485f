/** Commands and their versions, under real bubblewrap. */
import { expect, it } from "vitest";
import { sandboxTools } from "../../src/sdk/index.js";
import { testAgent } from "../../src/testing/index.js";
import { ROOT } from "../cli/processes.js";
import { pathsOf, sandboxAgent, watchBlobs } from "../sandboxes/support.js";
import { replying, start } from "../testing/support.js";

it("runs a shell line or a list of arguments, and gives what it printed", async () => {
  const { agent, exec } = await sandboxAgent();
  expect(await exec("pwd; echo é > /dev/stderr; cat; exit 3")).toEqual({
    stdout: "/workspace\n",
    stderr: "é\n",
    exitCode: 3,
  });
  expect((await exec(["echo", "$HOME; *"])).stdout).toBe("$HOME; *\n");
  expect((await exec(["--no-such-program"])).exitCode).toBe(127);
  expect(agent.logs).toEqual([]);
});

it("keeps modes, links, empty folders and any name, so a rebuilt folder is the same", async () => {
  const { agent, exec, turn } = await sandboxAgent();
  await exec(String.raw`mkdir empty locked; echo 1 > locked/file; chmod 0 locked/file locked
    echo 2 > $'caf\xe9'; echo 3 > $'line\nbreak'; echo 4 > __proto__; ln -s $'caf\xe9' link
    echo 5 > program; chmod 4751 program; echo 6 > one; ln one two; mkfifo pipe
    mkdir $'\xff'; echo 7 > $'\xff/é'; chmod 0 .`);
  const look = "find . -mindepth 1 -printf '%P %y %m %l\\n' | sort; cat link; stat -c %h one";
  const cached = (await exec(look)).stdout;
  await agent.crash();

  expect((await exec(look)).stdout).toBe(cached);
  expect(cached).toMatch(/empty d 755.*locked d 0.*program f 751.*\n2\n1\n$/s);
  expect(cached).not.toContain("pipe");
  expect(await turn((box) => box.history())).toHaveLength(1);
  expect(await turn((box) => box.readFile("caf\udce9", "utf8"))).toBe("2\n");
  await turn((box) => box.writeFile("locked/file", "new"));
  expect((await exec("chmod 700 locked locked/file; cat locked/file")).stdout).toBe("new");
});

it("notices a change that keeps a file's size and time, and one of its kind", async () => {
  const { turn } = await sandboxAgent();
  await turn(async (box) => {
    await box.exec("echo 0 > a; touch -d @0 a; mkdir b; touch b/x c");
    for (let n = 1; n <= 9; n++) await box.exec(`echo ${n} > a; touch -d @0 a`);
    await box.exec("rm -r b c; touch b; mkdir c");
  });
  expect(await turn((box) => box.history())).toHaveLength(11);
  await turn((box) => box.restore(5));
  expect((await turn((box) => box.exec("cat a b/x c"))).stdout).toBe("4\n");
});

it("stores only the file that changed", async () => {
  const { agent, exec, turn } = await sandboxAgent();
  await exec("for n in $(seq 1500); do echo $n > $n; done");
  const blobs = watchBlobs(agent);
  await exec("echo changed > 7; touch 8; mv 9 nine");
  expect(blobs.added).toMatchObject([{ size: "changed\n".length }]);
  expect(pathsOf(await turn((box) => box.diff(1)))).toEqual(["7", "9", "nine"]);
});

it("frees the blobs of a command that was cut off while they were being stored", async () => {
  const { agent, exec } = await sandboxAgent();
  await exec("echo kept > kept");
  let crash;
  const blobs = watchBlobs(agent, ({ added }) => {
    if (added.length > 0) crash ??= agent.harness.world.crash();
  });
  await exec("for n in 1 2 3; do head -c 3M /dev/urandom > $n; done; cp kept 0");

  const { store } = agent.harness.world;
  const stored = await Promise.all(blobs.added.map(({ key, id }) => store.readBlob(key, id)));
  expect(stored.map(Boolean)).toEqual([false, true, true, true]);
  await agent.crash();
  expect((await exec("cat kept; cat 1 2 3 | wc -c")).stdout).toBe(`kept\n${9 * 2 ** 20}\n`);
  expect(blobs.removed).toHaveLength(1);
});

it("hands over output while the command runs, and never half a character", async () => {
  const { exec } = await sandboxAgent();
  const chunks = [];
  const onOutput = (text, stream) => chunks.push([stream, text]);
  await exec(String.raw`printf 'a\303'; sleep 2; printf '\251'; sleep 2; echo b >&2`, {
    onOutput,
  });
  expect(chunks).toEqual([
    ["stdout", "a"],
    ["stdout", "é"],
    ["stderr", "b\n"],
  ]);
});

it("does not run a finished command again when its turn replays", async () => {
  const seen = [];
  const agent = await start(
    replying(async (ctx) => {
      const box = await ctx.sandboxes.open("work");
      seen.push((await box.exec("od -N8 /dev/urandom | tee -a log")).stdout);
      await ctx.ask("Go on?");
      return box.readFile("log", "utf8");
    }),
  );
  await agent.send("go");
  await agent.crash();
  const { text } = await agent.answer("yes");
  expect(seen.length).toBeGreaterThan(1);
  expect(new Set(seen)).toEqual(new Set([text]));
});

it("comes to the same files and messages with a crash at every commit", async () => {
  const Agent = replying(async (ctx, { text }) => {
    const box = await ctx.sandboxes.open("work");
    await box.writeFile("input", text);
    const message = await ctx.sendMessage();
    const onOutput = (output) => message.streamToken(output);
    await box.exec("cat input >> log; cat log; sleep 0.02; echo .; truncate -s +3M a b", {
      onOutput,
    });
    await box.remove("input");
  });
  const scenario = async (agent) => {
    expect((await agent.send("a")).text).toBe("a.\n");
  };
  const { crashes, identical } = await testAgent(Agent, { crashAtEveryCommit: scenario });
  expect(crashes).toBeGreaterThan(5);
  expect(identical).toBe(crashes);
});

it("lets a model write a script and run it, and shortens what it is shown", async () => {
  const toolCalls = [
    { name: "write_file", arguments: { path: "count.sh", content: "seq 100000" } },
    { name: "run_command", arguments: { command: "sh count.sh" } },
  ];
  const agent = await start(
    replying(async (ctx) => {
      await ctx.reply({ tools: sandboxTools(await ctx.sandboxes.open("work")) });
    }),
    { models: { llm: [{ toolCalls }, "Done."] } },
  );
  await agent.send("go");
  const { stdout } = agent.modelCalls.at(-1).toolResults[1].result;
  expect(stdout).toMatch(/^1\n2\n.*characters are left out.*100000\n$/s);
  expect(stdout.length).toBeLessThan(31_000);
});

it("charts an uploaded CSV in the example, and says what is wrong with a bad one", async () => {
  const agent = await start(`${ROOT}examples/charts`);
  const send = (data) => agent.send("", { attachments: [{ name: "sales.csv", data }] });
  await send('item,sold\r\ntea,10\r\n"<cake>, R&D",5\r\ntea,10\r\n');
  const chart = Buffer.from(await agent.readFile(agent.messages.at(-1).attachments[0].contentId));
  expect(chart.toString()).toMatch(/>tea<.*width='400'.*>20<.*>&lt;cake>, R&amp;D<.*width='100'/s);
  expect((await send("item,sold\ntea,many\n")).text).toContain("Line 2 must be");
});
