import { gzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { readAgentArchive } from "../../src/build/archive.js";
import { toArchive } from "../../src/build/archives/pack.js";
import { buildAgent } from "../../src/build/build.js";
import { agentFolder, onMessage, scratchFolder, writeFiles } from "../support/server.js";
import { entry, refusalOf, tarball } from "./tarballs.js";

const MB = 2 ** 20;
const BUILT = { "manifest.json": '{ "id": "agent" }', "agent.bundle.js": "// code" };

it("gives back exactly the bundle that was packed", async () => {
  const folder = writeFiles(scratchFolder(), { "sql/1-a.sql": "CREATE TABLE a (é)" });
  agentFolder(
    onMessage(""),
    {
      cubbies: [{ alias: "a", migrations: "sql", scope: "user" }],
      settings: [{ key: "tone", type: "string", default: "dry" }],
      events: { ping: { schema: { type: "number" } } },
      fetch: { allow: ["https://*.example.com"] },
      lifecycle: { idleTimeout: "2s" },
    },
    folder,
  );
  const { bundle } = await buildAgent(folder);
  expect(JSON.stringify(await readAgentArchive(toArchive(bundle)))).toBe(JSON.stringify(bundle));
});

it.each(["", "./", "dist/", "./dist/"])("reads built output under %j", async (top) => {
  const notes = { "._dist": "from macOS" };
  const files = Object.entries(BUILT).map(([name, text]) => [top + name, text]);
  const bundle = await readAgentArchive(tarball({ ...notes, ...Object.fromEntries(files) }));
  expect(bundle).toMatchObject({ code: "// code", manifest: { id: "agent", version: "0.0.0" } });
});

it.each([
  ["../up.js", "", "outside the archive"],
  ["a/../../up.js", "", "outside the archive"],
  ["..\\up.js", "", "outside the archive"],
  ["/root.js", "", "outside the archive"],
  ["C:/root.js", "", "outside the archive"],
  ["../up", { type: "Directory" }, "outside the archive"],
  ["link", { type: "SymbolicLink", linkpath: "manifest.json" }, "SymbolicLink"],
  ["link", { type: "Link", linkpath: "manifest.json" }, "Link"],
  ["device", { type: "CharacterDevice" }, "CharacterDevice"],
  ["pipe", { type: "FIFO" }, "FIFO"],
  ["holes", { type: "SparseFile" }, "SparseFile"],
  ["manifest.json", { size: 9 * MB }, "larger than 8 MB"],
  ["agent.bundle.js", { size: 33 * MB }, "larger than 32 MB"],
  ["huge", { size: 8000 * MB }, "more than 256 MB"],
])("refuses the entry %s %j", async (name, given, reason) => {
  expect(await refusalOf(tarball({ ...BUILT, [name]: given }))).toContain(reason);
});

it("refuses too many bytes, packed or unpacked, and too many entries", async () => {
  expect(await refusalOf(new Uint8Array(64 * MB + 1))).toContain("larger than 64 MB");

  // Members of a gzip file follow one another, so a large one can be made without holding it.
  const zeros = Array(200).fill(gzipSync(Buffer.alloc(MB)));
  const file = (name) => [gzipSync(entry(name, { size: 200 * MB })), ...zeros];
  expect(await refusalOf(Buffer.concat([...file("a"), ...file("b")]))).toContain("than 256 MB");
  expect(await refusalOf(Buffer.concat([tarball(BUILT), ...zeros, ...zeros]))).toContain("256 MB");

  const entries = Buffer.concat(Array(50_001).fill(entry("a", "")));
  expect(await refusalOf(gzipSync(entries))).toContain("more than 50000 entries");
});

it.each([
  ["nothing", Buffer.alloc(0)],
  ["text", Buffer.from("hello")],
  ["compressed text", gzipSync("hello".repeat(500))],
  ["a cut archive", tarball(BUILT).subarray(0, 80)],
  ["a cut entry", gzipSync(entry("agent.bundle.js", "x".repeat(2000)).subarray(0, 1024))],
  ["an archive that is compressed twice", gzipSync(tarball(BUILT))],
])("refuses %s", async (_name, bytes) => {
  expect(await refusalOf(bytes)).toContain("not a whole tar.gz");
});

it("says what an archive with no agent lacks", async () => {
  expect(await refusalOf(tarball({ "a/package.json": "{}", "b/x": "" }))).toContain("no agent");
  expect(await refusalOf(tarball({ "agent.bundle.js": "" }))).toContain("manifest.json");
});

it.each([
  [{ id: "../a" }, "manifest.json: id may have"],
  [{ limits: { stateBytes: 2 ** 40 } }, "limits.stateBytes"],
  [{ fetch: { allow: ["*"] } }, "must be an origin"],
  [{ cubbies: [{ alias: "a", migrations: "/a/folder" }] }, "cubbies.0.migrations"],
  [{ cubbies: [{ alias: "../a" }] }, "cubbies.0.alias"],
  [{ lifecycle: { idleTimeoutMs: -1 } }, "lifecycle.idleTimeout"],
  [{ extra: true }, '"extra"'],
])("checks the manifest %j as it checks a config", async (fields, reason) => {
  const manifest = JSON.stringify({ id: "agent", ...fields });
  expect(await refusalOf(tarball({ ...BUILT, "manifest.json": manifest }))).toContain(reason);
});

it.each(["{", "null", '{ "sources": [], "mappings": 1 }'])(
  "refuses the source map %s",
  async (map) => {
    const archive = tarball({ ...BUILT, "agent.bundle.js.map": map });
    expect(await refusalOf(archive)).toContain("agent.bundle.js.map");
  },
);
