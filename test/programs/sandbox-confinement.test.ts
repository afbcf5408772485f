/** What a command cannot do, under real bubblewrap. Every file and listener here is the test's own. */
import { once } from "node:events";
import { chmodSync, readFileSync, readdirSync } from "node:fs";
import { createServer } from "node:net";
import { expect, it, onTestFinished, vi } from "vitest";
import { isRunning, sandboxAgent } from "../sandboxes/support.js";
import { scratchFolder, writeFiles } from "../support/server.js";

const MIB = 2 ** 20;

/** Anyone may read and write it, so that only the confinement can protect it. */
function openFolder(files) {
  const folder = writeFiles(scratchFolder(), files);
  for (const name of ["", ...readdirSync(folder, { recursive: true })]) {
    chmodSync(`${folder}/${name}`, 0o777);
  }
  return folder;
}

it("does not let a command's links lead the server out of the workspace", async () => {
  const outside = openFolder({ secret: "outside" });
  const { agent, turn, exec } = await sandboxAgent();
  await exec(`ln -s ${outside} dir; ln -s ${outside}/secret file; ln -s ../../../../..${outside} up
    echo inside > real; ln -s /workspace/real fine; ln -s loop loop`);

  for (const path of ["dir/secret", "file", "up/secret", `../../../../..${outside}/secret`]) {
    await expect(turn((box) => box.readFile(path))).rejects.toThrow("leads outside");
    await expect(turn((box) => box.writeFile(path, "x"))).rejects.toThrow("leads outside");
    await expect(agent.sandbox("work").readFile(path)).rejects.toThrow("leads outside");
  }
  await expect(turn((box) => box.remove("dir/secret"))).rejects.toThrow("leads outside");
  await expect(turn((box) => box.readFile("loop"))).rejects.toThrow("too many links");
  expect(await turn((box) => box.readFile("fine", "utf8"))).toBe("inside\n");

  // The cached folder still has the links when the tree has a folder and a file in their places.
  await turn(async (box) => {
    await Promise.all([box.remove("dir"), box.remove("file")]);
    await Promise.all([box.writeFile("dir/secret", "1"), box.writeFile("file", "2")]);
  });
  expect((await exec("cat dir/secret file")).stdout).toBe("12");
  await turn((box) => box.restore(1));
  await exec("true");
  await agent.close();
  expect(readdirSync(outside)).toEqual(["secret"]);
  expect(readFileSync(`${outside}/secret`, "utf8")).toBe("outside");
});

it("does not let the simulated shell follow links that a real command left", async () => {
  const outside = openFolder({ secret: "outside" });
  const { agent, exec } = await sandboxAgent();
  await exec(`ln -s ${outside} dir; ln -s ${outside}/secret file`);
  vi.stubEnv("PATH", scratchFolder());
  onTestFinished(() => void vi.unstubAllEnvs());
  await agent.crash();

  expect((await exec("cat dir/secret file; echo read")).stdout).toBe("read\n");
  for (const line of ["echo x > dir/new", "echo x >> file"]) await exec(line);
  expect(agent.logs[0].text).toContain("simulated shell");
  expect(readdirSync(outside)).toEqual(["secret"]);
  expect(readFileSync(`${outside}/secret`, "utf8")).toBe("outside");
});

it("shows a conversation no other's files, in the workspace or anywhere else", async () => {
  const { agent, turn, exec } = await sandboxAgent();
  await exec("echo private | tee mine-only /tmp/mine-only /dev/shm/mine-only");
  const search = (box) =>
    box.exec("find / -name mine-only -not -path '/proc/*' -o -path /usr -prune -false");
  expect((await turn(search)).stdout).toBe("/workspace/mine-only\n");
  expect((await turn(search, await agent.session({ userId: "other" }))).stdout).toBe("");
});

it("gives a command no network", async () => {
  let connections = 0;
  const listener = createServer((socket) => socket.end(String(++connections)));
  await once(listener.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void listener.close());
  const { exec } = await sandboxAgent();
  const { stderr } = await exec(`cat < /dev/tcp/127.0.0.1/${listener.address().port}`);
  expect(stderr).toContain("Connection refused");
  expect(connections).toBe(0);
  expect((await exec("tail -n +3 /proc/net/dev")).stdout.match(/\S+:/g)).toContain("lo:");
  expect((await exec("tail -n +2 /proc/net/route")).stdout).toBe("");
});

it("gives a command no variable, privilege or writable mount of the server's", async () => {
  vi.stubEnv("DORMER_TEST_SECRET", "for the server only");
  onTestFinished(() => void vi.unstubAllEnvs());
  const { exec } = await sandboxAgent();
  expect((await exec(["env"])).stdout.match(/^\w+/gm).sort()).toEqual([
    "HOME",
    "LANG",
    "PATH",
    "PWD",
  ]);
  expect((await exec("cat /proc/*/environ")).stdout).not.toContain("DORMER_TEST_SECRET");
  expect((await exec("cat /proc/self/status")).stdout).toMatch(/CapEff:\s+0+\n[^]*NoNewPrivs:\s+1/);
  expect((await exec("unshare --user true")).stderr).toContain("unshare failed");
  const writable = "for d in / /usr /etc /dev /tmp /workspace; do test -w $d && echo $d; done";
  expect((await exec(writable)).stdout).toBe("/tmp\n/workspace\n");
  expect((await exec("ls -d /home /root /var")).stdout).toBe("");
});

it("offers an operator's folder read-only, with its programs on the PATH", async () => {
  const tools = `${openFolder({ "env/bin/greet": "#!/bin/sh\necho hello" })}/env`;
  const { exec } = await sandboxAgent({}, { sandboxFolders: [tools] });
  expect((await exec(["greet"])).stdout).toBe("hello\n");
  expect((await exec(`touch ${tools}/new`)).stderr).toContain("Read-only");
});

it("ends a command at its time limit, and keeps what it wrote", async () => {
  const { exec, paths } = await sandboxAgent({ timeoutMs: 3000 });
  const result = await exec("trap '' TERM; touch begun; echo hi; sleep 30", { timeoutMs: 60_000 });
  expect(result).toEqual({ stdout: "hi\n", stderr: "", exitCode: 137, exceeded: "time" });
  expect(await paths()).toEqual(["begun"]);
});

it("leaves no process behind, when a command ends or is stopped", async () => {
  const { agent, exec, paths } = await sandboxAgent();
  await exec("setsid sleep 30.0417 & sleep 0.05");
  expect(isRunning("30.0417")).toBe(false);

  let hasBegun = false;
  const onOutput = () => (hasBegun = true);
  const running = exec("touch begun; setsid sleep 30.0418 & echo; wait", { onOutput });
  const stopped = expect(running).rejects.toThrow("stopped");
  await expect.poll(() => hasBegun && isRunning("30.0418")).toBe(true);
  await agent.stop();
  await stopped;
  expect(isRunning("30.0418")).toBe(false);
  expect(await paths()).toEqual([]);
  expect((await exec("ls")).stdout).toBe("");
});

it("ends a command that prints too much, with the output up to the limit", async () => {
  const { exec } = await sandboxAgent({ outputBytes: 1000 });
  expect(await exec("yes")).toMatchObject({ stdout: "y\n".repeat(500), exceeded: "output" });
});

it("lets a command start only so many processes", async () => {
  const { exec } = await sandboxAgent({ processes: 16 });
  const script = "for n in $(seq 40); do sleep 5 & echo $n; done";
  const { stdout, exitCode } = await exec(["sh", "-c", script]);
  expect(exitCode).not.toBe(0);
  expect(stdout.split("\n").length).toBeGreaterThan(10);
  expect(stdout.split("\n").length).toBeLessThanOrEqual(16);
});

it("bounds the memory of each process, of all together, and of /tmp", async () => {
  const { exec } = await sandboxAgent({ memoryMb: 64 });
  const hold = (size) => `dd if=/dev/zero bs=${size} count=1 | sleep 20`;
  expect((await exec("dd if=/dev/zero of=/dev/null bs=80M count=1")).stderr).toContain("memory");
  expect((await exec(`for n in 1 2 3; do ${hold("30M")} & done; wait`)).exceeded).toBe("memory");
  expect((await exec("head -c 20M /dev/zero > /tmp/x")).stderr).toContain("No space left");
});

it.each([
  ["files that it has just written", "head -c 2M /dev/zero > a"],
  ["files, while it runs", "head -c 2M /dev/zero > a; sleep 20"],
  ["a sparse file", "truncate -s 30M a"],
  ["hard links", "head -c 600K /dev/zero > a; ln a b"],
  ["a file that it holds open", "exec 3> a; rm a; head -c 2M /dev/zero >&3; sleep 20"],
  [
    "a locked folder",
    "mkdir -m 300 d; for n in 1 2 3; do head -c 30M /dev/zero > d/$n; done; sleep 20",
  ],
  ["too many files", "touch $(seq 1001)"],
  ["too deep a folder", "for n in $(seq 50); do mkdir $(printf %0100d 0); cd 0*; done; chmod 0 ."],
])(
  "keeps none of the changes of a command that is past the disk limit with %s",
  async (_, line) => {
    const { agent, exec } = await sandboxAgent({ diskBytes: MIB, files: 1000, timeoutMs: 15_000 });
    await exec("echo kept > kept");
    expect(await exec(`rm kept; ${line}`)).toMatchObject({ exceeded: "disk", exitCode: 137 });
    expect((await exec("ls; cat kept")).stdout).toBe("kept\nkept\n");
    await agent.close();
    expect(agent.logs).toEqual([]);
  },
);

it("lets no file grow past what can be stored", async () => {
  const { agent, exec } = await sandboxAgent();
  expect((await exec("head -c 40M /dev/zero > a")).exitCode).not.toBe(0);
  expect(await agent.sandbox("work").list()).toMatchObject([{ size: 32 * MIB }]);
});
