import { fileURLToPath } from "node:url";
import ts from "typescript";
import { expect, it } from "vitest";

it("compiles HPD's ways of using the client, with events narrowed by type", () => {
  const samples = fileURLToPath(new URL("samples.ts", import.meta.url));
  const options = {
    strict: true,
    skipLibCheck: true,
    target: ts.ScriptTarget.ES2023,
    module: ts.ModuleKind.NodeNext,
    types: ["node"],
  };
  const diagnostics = ts.getPreEmitDiagnostics(ts.createProgram([samples], options));
  expect(ts.formatDiagnostics(diagnostics, ts.createCompilerHost(options))).toBe("");
});
