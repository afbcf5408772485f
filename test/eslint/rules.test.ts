import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { RuleTester } from "eslint";
import tseslint from "typescript-eslint";
import { afterAll, describe, expect, it } from "vitest";
import dormer from "../../src/eslint/index.js";
import { CONFIG, FAULTY, SOUND, faultyLines } from "../build/check-cases.js";
import { writeFiles } from "../support/server.js";

const folder = mkdtempSync(path.join(tmpdir(), "dormer-test-"));
writeFiles(folder, { "dormer.config.ts": CONFIG, "src/index.ts": "" });
afterAll(() => rmSync(folder, { recursive: true }));

Object.assign(RuleTester, { describe, it });
const tester = new RuleTester({ languageOptions: { parser: tseslint.parser } });
const filename = path.join(folder, "src/part.ts");

for (const [rule, [message, code]] of Object.entries(FAULTY)) {
  const errors = faultyLines(code).map((line) => ({ line, message }));
  tester.run(rule, dormer.rules[rule], {
    valid: Object.entries(SOUND).map(([name, code]) => ({ name, code, filename })),
    invalid: [{ name: "each way to break it", code, filename, errors }],
  });
}

it("has a case for every rule", () => {
  expect(Object.keys(dormer.rules).sort()).toEqual(Object.keys(FAULTY).sort());
});
