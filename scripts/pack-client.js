/** Packs the client alone, as `dormer-client`, into the folder given or else the current one. */
import { execFileSync } from "node:child_process";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import ts from "typescript";
import { ROOT, bundleClient, clientProgram } from "./client-bundle.js";

const README = `# dormer-client

The client for a Dormer server, for browsers and Node, with no dependencies. It has the same exports
as \`dormer/client\`, whose manual is \`docs/client.md\` in the \`dormer\` package.
`;

const readJson = (name) => JSON.parse(readFileSync(path.join(ROOT, name), "utf8"));

function writeCode(folder) {
  const program = clientProgram(path.join(folder, "types"));
  writeFileSync(path.join(folder, "index.js"), bundleClient(program));
  const { diagnostics } = program.emit();
  if (diagnostics.length > 0) {
    const host = ts.createCompilerHost(program.getCompilerOptions());
    throw new Error(ts.formatDiagnostics(diagnostics, host));
  }
}

function writeDescription(folder) {
  const { version, license, engines } = readJson("package.json");
  const manifest = {
    name: "dormer-client",
    version,
    description: "The client for a Dormer server",
    license,
    type: "module",
    engines,
    sideEffects: false,
    exports: { types: "./types/client/index.d.ts", default: "./index.js" },
  };
  writeFileSync(path.join(folder, "package.json"), JSON.stringify(manifest, null, 2));
  writeFileSync(path.join(folder, "README.md"), README);
  copyFileSync(path.join(ROOT, "LICENSE"), path.join(folder, "LICENSE"));
}

const folder = mkdtempSync(path.join(tmpdir(), "dormer-client-"));
try {
  writeCode(folder);
  writeDescription(folder);
  const destination = path.resolve(process.argv[2] ?? ".");
  execFileSync("npm", ["pack", "--loglevel=error", "--pack-destination", destination], {
    cwd: folder,
    stdio: "inherit",
  });
} finally {
  rmSync(folder, { recursive: true });
}
