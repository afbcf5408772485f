/** Looks at a running executor from outside, through /proc. It needs Linux and bubblewrap. */
import { existsSync, readFileSync, readdirSync, readlinkSync } from "node:fs";
import { expect, it, onTestFinished, vi } from "vitest";
import { serveKillable } from "../support/killable.js";
import { agentFolder, onMessage } from "../support/server.js";
import { conversation, until } from "../support/wire.js";

const read = (pid, file) => readFileSync(`/proc/${pid}/${file}`, "utf8");

function descendantsOf(pid) {
  const children = read(pid, `task/${pid}/children`).split(" ").filter(Boolean);
  return children.flatMap((child) => [child, ...descendantsOf(child)]);
}

async function startExecutor() {
  vi.stubEnv("DORMER_TEST_SECRET", "for the server only");
  onTestFinished(() => void vi.unstubAllEnvs());
  const folder = agentFolder(onMessage(""));
  const server = await serveKillable(folder);
  await conversation(server).turn();
  const processes = descendantsOf(server.pid);
  const executor = processes.find((pid) => readlinkSync(`/proc/${pid}/exe`) === process.execPath);
  return { server, folder, processes, executor };
}

it("runs the executor under bubblewrap, in namespaces of its own", async () => {
  const { server, processes, executor } = await startExecutor();
  expect(read(processes[0], "comm")).toBe("bwrap\n");
  for (const kind of ["mnt", "net", "pid", "ipc"]) {
    const [own, servers] = [executor, server.pid].map((pid) =>
      readlinkSync(`/proc/${pid}/ns/${kind}`),
    );
    expect(own).not.toBe(servers);
  }
  expect(read(executor, "status")).toMatch(/CapEff:\s+0+\n[^]*NoNewPrivs:\s+1/);
  expect(read(executor, "cmdline")).toMatch(/--(experimental-)?permission/);
});

it("gives the executor none of the server's environment", async () => {
  const { server, executor } = await startExecutor();
  expect(read(server.pid, "environ")).toContain("DORMER_TEST_SECRET");
  // Bubblewrap itself sets PWD, and some builds of Node must be told where their libraries are.
  const isExpected = (entry) => /^(PWD=\/$|LD_LIBRARY_PATH=|$)/.test(entry);
  expect(
    read(executor, "environ")
      .split("\0")
      .filter((entry) => !isExpected(entry)),
  ).toEqual([]);
});

it("gives the executor no sight of the data folder, the agent's folder, or an open file of theirs", async () => {
  const { server, folder, executor } = await startExecutor();
  const sees = (path) => existsSync(`/proc/${executor}/root${path}`);
  expect([process.execPath, server.data, folder].map(sees)).toEqual([true, false, false]);
  const descriptors = `/proc/${executor}/fd`;
  const openFiles = readdirSync(descriptors).map((fd) => readlinkSync(`${descriptors}/${fd}`));
  expect(openFiles.filter((file) => file.startsWith(server.data))).toEqual([]);
});

it("ends even a looping executor when its server is killed", async () => {
  const server = await serveKillable(
    agentFolder(onMessage(`await ctx.emit("ready"); await sleep(5); for (;;);`)),
  );
  const chat = conversation(server);
  await chat.send("go");
  await chat.logged("ready");
  const processes = descendantsOf(server.pid);
  const stateOf = (pid) => existsSync(`/proc/${pid}`) && /\) (\w)/.exec(read(pid, "stat"))[1];
  await until(() => processes.some((pid) => stateOf(pid) === "R"));
  await server.kill();
  await expect
    .poll(() => processes.filter((pid) => ![false, "Z"].includes(stateOf(pid))))
    .toEqual([]);
});
