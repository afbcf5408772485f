import { PassThrough } from "node:stream";
import { finished } from "node:stream/promises";
import * as fc from "fast-check";
import { expect, it, onTestFinished, vi } from "vitest";
import { executorCommand } from "../../src/executor/confinement.js";
import { startExecutorProcess } from "../../src/executor/process.js";
import { readLines } from "../../src/system/lines.js";
import { anyJson } from "./arbitraries.js";

vi.mock("../../src/executor/confinement.js");

const BUNDLE = { code: "", manifest: { limits: { outputBytes: 1000, blockingMs: 60_000 } } };

it("finds the same lines wherever a pipe cuts them, even inside a character", async () => {
  const line = fc.string({ unit: "grapheme" });
  const property = fc.property(
    fc.array(line),
    fc.iterator(fc.nat(9), { minLength: Infinity }),
    async (lines, sizes) => {
      const pipe = new PassThrough();
      const read = [];
      readLines(pipe, (line) => read.push(line));
      let rest = Buffer.from(`${lines.map((line) => `${line}\n`).join("")}unfinished`);
      while (rest.length > 0) {
        const size = sizes.next().value + 1;
        pipe.write(rest.subarray(0, size));
        rest = rest.subarray(size);
      }
      await finished(pipe.end());
      expect(read).toEqual(lines);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

it("ends an executor at its first line that is no frame, having passed on just those before", async () => {
  const frame = fc.array(fc.tuple(fc.constant("send"), fc.nat(), anyJson), { maxLength: 3 });
  const cutFrame = fc
    .tuple(frame, fc.nat(20))
    .map(([messages, at]) => JSON.stringify(messages).slice(0, -1 - at));
  const notFrame = fc.oneof(
    cutFrame,
    fc.constantFrom("null", "1", "{}", "[null]", '"text"', "[1]", "[[]]"),
  );
  const property = fc.property(fc.array(frame), notFrame, async (frames, bad) => {
    const lines = [...frames.map((messages) => JSON.stringify(messages)), bad, '[["began",1]]'];
    const script = 'printf "%s\\n" "$@"; while read -r line; do :; done';
    executorCommand.mockReturnValue(["sh", "-c", script, "sh", ...lines]);
    const heard = [];
    const last = await new Promise((resolve) => {
      const onMessage = (message) =>
        message[0] === "send" ? heard.push(message) : resolve(message);
      const link = startExecutorProcess(BUNDLE, { onMessage, onDeath: resolve });
      onTestFinished(() => link.stop());
    });
    expect(last.message).toContain("unreadable");
    expect(JSON.stringify(heard)).toBe(JSON.stringify(frames.flat()));
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});
