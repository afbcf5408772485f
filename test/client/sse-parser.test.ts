import fc from "fast-check";
import { expect, it } from "vitest";
import { SseParser } from "../../src/client/index.js";

it("gives the same frames wherever the bytes are cut", () => {
  const frame = fc.record({ type: fc.string(), text: fc.string({ unit: "grapheme" }) });
  const sizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
  const property = fc.property(fc.array(frame), sizes, fc.boolean(), (frames, cuts, usesCrlf) => {
    const text = frames.map((one) => `: ping\n\nid: 1\ndata: ${JSON.stringify(one)}\n\n`).join("");
    const bytes = new TextEncoder().encode(usesCrlf ? text.replaceAll("\n", "\r\n") : text);
    const parser = new SseParser();
    const parsed = [];
    for (let at = 0, step = 0; at < bytes.length; step++) {
      parsed.push(...parser.processChunk(bytes.subarray(at, (at += cuts[step % cuts.length]))));
    }
    expect(parsed).toEqual(frames);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

it("joins data lines, with or without the space", () => {
  expect(new SseParser().processChunk('data:{"type":\ndata: "A"}\n\n')).toEqual([{ type: "A" }]);
});

it("skips frames that are not events, and carries on", () => {
  const frames = ["{", "null", "[]", '{"type":1}', '{"type":"A"}'];
  const text = frames.map((data) => `data: ${data}\n\n`).join("");
  expect(new SseParser().processChunk(text)).toEqual([{ type: "A" }]);
});

it("gives an unterminated frame on flush, and forgets it on reset", () => {
  const parser = new SseParser();
  expect(parser.processChunk('data: {"type":"A"}')).toEqual([]);
  expect(parser.flush()).toEqual([{ type: "A" }]);

  parser.processChunk('data: {"type":"B"}');
  parser.reset();
  expect(parser.flush()).toEqual([]);
});
