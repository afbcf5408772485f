/** Built-ins that Node finishes outside the microtask queue must keep their place in a replay. */
import { describe, expect, it } from "vitest";
import {
  createCompressionStream,
  createDecompressionStream,
} from "../../src/executor/compression.js";
import { onMessage } from "../support/server.js";
import { startKillable } from "./killable-agent.js";

const WASM = "new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0])";
const WORK = {
  "a blob's stream": `Array.fromAsync(new Blob(["a", "b"]).stream())`,
  "a form with a file": `new Response(form).formData()`,
  compression: `Array.fromAsync(ReadableStream.from([new Uint8Array(1e5)])
    .pipeThrough(new CompressionStream("gzip")).pipeThrough(new DecompressionStream("gzip")))`,
  "WebAssembly.compile": `WebAssembly.compile(${WASM})`,
  "WebAssembly.instantiate": `WebAssembly.instantiate(${WASM}).then(({ instance }) => instance.exports)`,
  "WebAssembly.instantiateStreaming": `WebAssembly.instantiateStreaming(
    new Response(${WASM}, { headers: { "content-type": "application/wasm" } }))`,
};

it.each(Object.entries(WORK))("replays %s before a timer that it beat", async (_, work) => {
  const { chat, crashAndAnswer, requested } = await startKillable(
    onMessage(`
      const form = new FormData();
      form.set("file", new File(["text"], "a.txt"));
      const late = sleep(3000).then(() => "late");
      async function repeat() {
        for (let n = 0; n < 10; n++) await ${work};
        return "in time";
      }
      const winner = await Promise.race([repeat(), late]);
      const sample = [winner, Date.now(), form.get("file").lastModified];
      await post("/form", { body: form });
      await late;
      await ctx.emit("sample", sample);
      await approval(ctx);
      await ctx.emit("sample", sample);`),
  );
  const runId = await chat.send("go");
  await crashAndAnswer();
  const [before, after] = (await chat.completed(runId)).emitted;
  expect(before[0]).toBe("in time");
  expect(after).toEqual(before);
  expect(requested()).toEqual(["POST /form"]);
});

describe.each(["gzip", "deflate", "deflate-raw", "brotli"])("an instance's %s", (format) => {
  const instance = { awaitNative: (_, work) => work };
  const Compression = createCompressionStream(instance);
  const Decompression = createDecompressionStream(instance);
  const through = (Stream, chunks) =>
    new Response(ReadableStream.from(chunks).pipeThrough(new Stream(format))).bytes();
  const text = new TextEncoder().encode(Array.from({ length: 20_000 }, (_, n) => n * n).join());
  const split = (bytes) => [bytes.slice(0, 1).buffer, bytes.subarray(1, 900), bytes.subarray(900)];

  it("agrees with Node's own streams", async () => {
    for (const bytes of [text, new Uint8Array()]) {
      const ours = await through(Compression, split(bytes));
      expect(Buffer.compare(await through(DecompressionStream, [ours]), bytes)).toBe(0);
      const theirs = await through(CompressionStream, [bytes]);
      expect(Buffer.compare(await through(Decompression, split(theirs)), bytes)).toBe(0);
    }
  });

  it("refuses data that is cut short, mangled, followed by more, or not bytes", async () => {
    const packed = await through(Compression, [text]);
    const junk = new Uint8Array(40).fill(255);
    const faulty = [
      [packed.subarray(0, 900)],
      [junk],
      [packed, junk],
      [Buffer.concat([packed, junk])],
    ];
    for (const chunks of [...faulty, [], ["text"]]) {
      await expect(through(Decompression, chunks)).rejects.toThrow(TypeError);
    }
  });

  it("inflates in the same bounded pieces each time, and no further than it is read", async () => {
    const packed = await through(CompressionStream, [new Uint8Array(9e6)]);
    let rounds = 0;
    const Counted = createDecompressionStream({ awaitNative: (_, work) => (rounds++, work) });
    const inflate = () => ReadableStream.from([packed]).pipeThrough(new Counted(format));
    for await (const chunk of inflate()) if (chunk.length > 0) break;
    expect(rounds).toBeLessThan(4);

    const sizes = () => Array.fromAsync(inflate(), ({ length }) => length);
    expect(await sizes()).toEqual([...Array(8).fill(2 ** 20), 9e6 - 2 ** 23]);
  });

  it("takes writes before anyone reads, and shares no buffer", async () => {
    const { writable, readable } = new Compression(format);
    const writer = writable.getWriter();
    await writer.write(text.subarray(0, 10));
    await writer.close();
    const chunks = await Array.fromAsync(readable);
    expect(await through(Decompression, chunks)).toEqual(text.slice(0, 10));
    for (const chunk of chunks) expect(chunk.buffer.byteLength).toBe(chunk.length);
  });
});
