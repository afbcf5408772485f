import { expect, it } from "vitest";
import { parseJson } from "../../src/http/body.js";

const TEXTS = ["", "\\", '"', '\\"', '"\\', "\\\\", `"${"[".repeat(70)}`, `\\${"]".repeat(70)}`];

const nested = (depth, value) => (depth === 0 ? value : [nested(depth - 1, value)]);
const parse = (value) => parseJson(Buffer.from(JSON.stringify(value)));

it.each(TEXTS)("counts the nesting after the text %j, and none inside it", (text) => {
  expect(parse([text, nested(63, text)])).toEqual([text, nested(63, text)]);
  expect(() => parse([text, nested(64, text)])).toThrow("64 levels deep");
});

it("says that text which never ends is not JSON", () => {
  expect(() => parseJson(Buffer.from('["a\\"'))).toThrow("This is not JSON");
});
