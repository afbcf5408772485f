import { expect, it } from "vitest";
import { buildAgent } from "../../src/build/build.js";
import { scratchFolder, writeFiles } from "../support/server.js";
import { CONFIG, FAULTY, SOUND, faultyLines } from "./check-cases.js";

/** Builds an agent whose entry imports each of these files. */
function build(sources, others = {}) {
  const imports = Object.keys(sources).map((name) => `import "../${name}";`);
  const entry = `${imports.join("")} export default class {}`;
  const files = { "dormer.config.ts": CONFIG, "src/index.ts": entry, ...sources, ...others };
  return buildAgent(writeFiles(`${scratchFolder()}/agent`, files));
}

it("reports every fault of every file at once, each at its line", async () => {
  const cases = Object.entries(FAULTY);
  const sources = Object.fromEntries(cases.map(([rule, [, source]]) => [`src/${rule}.ts`, source]));
  const { message } = await build(sources).catch((error) => error);
  for (const [rule, [text, source]] of cases) {
    const faults = [...message.matchAll(new RegExp(`src/${rule}\\.ts:(\\d+):\\d+: (.*)`, "g"))];
    expect(
      faults.map((fault) => Number(fault[1])),
      rule,
    ).toEqual(faultyLines(source));
    for (const fault of faults) expect(fault[2]).toMatch(text);
  }
});

it.each(Object.entries(SOUND))("raises no alarm at %s", async (_name, source) => {
  await expect(build({ "src/part.ts": source })).resolves.toHaveProperty("bundle");
});

it("checks files with either flavour's syntax, and from Windows", async () => {
  const source = `\ufeffimport { OnEvent } from "dormer";\r
    @mark export abstract class Agent<const T> {\r
      constructor(@mark private readonly a: T) {}\r
      @OnEvent("a") a(event, ctx) { ctx.cubby("notes"); }\r
    }`;
  const tsconfig = '{ "compilerOptions": { "experimentalDecorators": true } }';
  await expect(build({ "src/part.ts": source }, { "tsconfig.json": tsconfig })).rejects.toThrow(
    /part\.ts:4:47: The cubby "notes".*\n {4}@OnEvent/,
  );
});

it("lets an agent that lists no published types publish any", async () => {
  const sources = { "src/part.ts": FAULTY["declared-publishes"][1] };
  const built = await build(sources, { "dormer.config.ts": 'export default { id: "a" };' });
  expect(built.bundle.code).toContain('publish("done"');
});

it("does not hold code that other agents share to this one's declarations", async () => {
  const built = await build({ "../shared.ts": FAULTY["declared-cubbies"][1] });
  expect(built.bundle.code).toContain('cubby("notes")');
});

it("takes a package that stands in for a Node module, and finds a package that needs Node", async () => {
  const sources = { "src/part.ts": 'import "buffer";' };
  await expect(build(sources, { "node_modules/buffer/index.js": "" })).resolves.toBeDefined();
  await expect(
    build(sources, { "node_modules/buffer/index.js": '\nrequire("http");' }),
  ).rejects.toThrow(/buffer\/index\.js:2:9: "http" is part of Node.*Use fetch/);
});
