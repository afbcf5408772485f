import { readFileSync } from "node:fs";
import { beforeEach, expect, it, onTestFinished, vi } from "vitest";
import { isSimulatedShellInstalled } from "../../src/sandbox/simulated.js";
import { ROOT } from "../cli/processes.js";
import { scratchFolder, writeFiles } from "../support/server.js";
import { start } from "../testing/support.js";
import { sandboxAgent } from "./support.js";

vi.mock("../../src/sandbox/simulated.js", { spy: true });

beforeEach(() => {
  vi.stubEnv("PATH", scratchFolder());
  onTestFinished(() => void vi.unstubAllEnvs());
});

it("refuses with the remedy if there is no simulated shell, and works once there is", async () => {
  vi.mocked(isSimulatedShellInstalled).mockReturnValueOnce(false);
  const { exec, paths } = await sandboxAgent();
  await expect(exec("echo > made")).rejects.toThrow(/install bubblewrap.*npm install just-bash/);
  expect(await paths()).toEqual([]);
  expect((await exec(["echo", "it's $HOME"])).stdout).toBe("it's $HOME\n");
});

it("runs a command in the simulated shell, on the workspace alone, and says so", async () => {
  const outside = writeFiles(scratchFolder(), { secret: "outside" });
  const { agent, turn, exec } = await sandboxAgent();
  await turn((box) => box.writeFile("in.txt", "b\né\n"));
  const { stdout, exitCode } = await exec(
    `mkdir out; sort -r in.txt | tee out/sorted; ln -s ${outside} link
     cat ${outside}/secret link/secret ../../../../../../..${outside}/secret
     echo changed > ${outside}/secret; exit 3`,
  );
  expect({ stdout, exitCode }).toEqual({ stdout: "é\nb\n", exitCode: 3 });
  expect(await agent.sandbox("work").readFile("out/sorted", "utf8")).toBe("é\nb\n");
  expect(readFileSync(`${outside}/secret`, "utf8")).toBe("outside");
  expect(agent.logs).toEqual([{ level: "warn", text: expect.stringContaining("simulated shell") }]);
});

it("draws the example's chart", async () => {
  const agent = await start(`${ROOT}examples/charts`);
  await agent.send("", { attachments: [{ name: "sales.csv", data: "item,sold\nR&D,10\n" }] });
  const chart = await agent.sandbox("work").readFile("chart.svg", "utf8");
  expect(chart).toMatch(/>R&amp;D<.*width='400'.*<\/svg>/s);
  const attachments = [{ name: "bad.csv", data: "item,sold\ntea,many\n" }];
  expect((await agent.send("", { attachments })).text).toContain("Line 2 must be");
});

it("ends a simulated command at its time limit", async () => {
  const { exec } = await sandboxAgent();
  expect(await exec("sleep 30", { timeoutMs: 300 })).toMatchObject({ exceeded: "time" });
});
