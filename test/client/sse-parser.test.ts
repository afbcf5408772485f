import * as fc from "fast-check";
import { expect, it } from "vitest";
import { SseParser } from "../../src/client/index.js";

const LINE_ENDS = ["\n", "\r\n", "\r"];
const sizes = fc.array(fc.integer({ min: 0, max: 40 })).map((some) => [...some, 1]);

/** Feeds bytes or a string to a new parser, in chunks of the given sizes. */
function parse(input, cuts) {
  const parser = new SseParser();
  const frames = [];
  for (let at = 0, step = 0; at < input.length; step++) {
    frames.push(...parser.processChunk(input.slice(at, (at += cuts[step % cuts.length]))));
  }
  return [...frames, ...parser.flush()];
}

it("gives the frames that were sent, whatever the chunks, line ends and byte order mark", async () => {
  const text = fc.oneof(fc.string({ unit: "binary" }), fc.constant("\u2028\uFEFF\r\ndata:"));
  const stream = fc.record({
    frames: fc.array(fc.record({ type: fc.string(), text }, { noNullPrototype: true })),
    start: fc.constantFrom("", "\uFEFF"),
    end: fc.constantFrom(...LINE_ENDS),
    between: fc.constantFrom("", ": ping\n\n", "id: 1\nevent: x\n", "datax: 1\n data: 2\n"),
  });
  const property = fc.property(stream, sizes, ({ frames, start, end, between }, cuts) => {
    const dataLines = (frame) => JSON.stringify(frame, null, 1).replace(/^|(?<=\n)/g, "data:");
    const body = frames.map((frame) => `${dataLines(frame)}\n\n${between}`).join("");
    const whole = start + body.replaceAll("\n", end);
    expect(parse(whole, cuts)).toEqual(frames);
    expect(parse(new TextEncoder().encode(whole), cuts)).toEqual(frames);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

it("reads garbage alike in any chunks, and finds the frame after it", async () => {
  const words = [...LINE_ENDS, "data:", "data", ":", " ", '{"type":"A"}', "{", '"', "null", "é"];
  const piece = fc.oneof(
    { weight: 5, arbitrary: fc.constantFrom(...words).map((word) => Buffer.from(word)) },
    fc.uint8Array({ maxLength: 4 }),
  );
  const property = fc.property(fc.array(piece, { size: "medium" }), sizes, (pieces, cuts) => {
    const bytes = Buffer.concat([...pieces, Buffer.from('\r\rdata: {"type":"last"}\n\n')]);
    const frames = parse(bytes, cuts);
    expect(frames).toEqual(parse(bytes, [Infinity]));
    expect(frames).toEqual([...frames.slice(1).map(() => ({ type: "A" })), { type: "last" }]);
  });
  await fc.assert(property, { seed: 2, numRuns: 1000 });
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
