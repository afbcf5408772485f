/** Pastes the tutorial's commands into a shell that has the packed package installed. */
import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { ROOT, paste } from "../cli/processes.js";
import { scratchFolder } from "../support/server.js";

const page = readFileSync(`${ROOT}docs/tutorial.md`, "utf8");
const blocks = [...page.matchAll(/^```sh\n([^]*?)^```/gm)].map(([, block]) => block);

it("goes from dormer init to a deployed agent with two users", { timeout: 600_000 }, async () => {
  const [prefix, cwd] = [scratchFolder(), scratchFolder()];
  const install = `npm pack --ignore-scripts --silent ${ROOT} &&
    npm install --global --ignore-scripts --prefix . ./dormer-*.tgz`;
  expect(await paste(install, { cwd: prefix }).exit).toMatchObject({ code: 0 });

  const env = { PATH: `${prefix}/bin:${process.env.PATH}`, DORMER_PORT: "0" };
  const serveBlock = blocks.find((block) => block.startsWith("dormer serve"));
  const server = paste(serveBlock, { cwd, env });
  await server.waitFor("Dormer is ready");
  const [, url] = /"url":"(.*?)"/.exec(server.stdout);

  const script = blocks.filter((block) => block !== serveBlock).join("");
  const options = { cwd, env: { ...env, DORMER_URL: url }, input: "" };
  const { stdout } = await paste(`exec 2>&1\n${script}`, options).exit;

  const promised = [...script.matchAll(/^# (.*)/gm)].map(([, line]) => line);
  const printed = stdout
    .split("\n")
    .map((line) => line.replace(` to ${url}`, ""))
    .filter((line) => promised.includes(line) || line.startsWith("error:"));
  expect(promised).not.toEqual([]);
  expect(printed, stdout).toEqual(promised);
});
