import { tryParseJson } from "../../protocol/json.js";
import type { AgentEvent } from "../events.js";

const LINE_END = /\r\n?|\n/;
/** A stream may begin with a byte order mark. JSON ignores the space after the colon. */
const DATA_LINE = /^\uFEFF?data:(.*)/s;

/**
 * Reads server-sent events whose data is a JSON object with a string `type`. Other frames, and
 * lines other than `data:`, are skipped. Chunks may end anywhere, even inside a character.
 */
export class SseParser<Frame = AgentEvent> {
  #decoder = new TextDecoder();
  #partialLine = "";
  #data = "";
  /** The last chunk may have ended between the two characters of a line's end. */
  #endedWithCr = false;

  /** Returns the frames that this chunk completes. */
  processChunk(chunk: Uint8Array | string): Frame[] {
    const text = typeof chunk === "string" ? chunk : this.#decoder.decode(chunk, { stream: true });
    const lines = text.split(LINE_END);
    if (this.#endedWithCr && text.startsWith("\n")) lines.shift();
    if (text) this.#endedWithCr = text.endsWith("\r");
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop()!;

    const frames: Frame[] = [];
    for (const line of lines) {
      const data = DATA_LINE.exec(line);
      if (data) this.#data += `${data[1]}\n`;
      if (line || !this.#data) continue;
      const frame = tryParseJson(this.#data) as { type?: unknown } | undefined;
      if (typeof frame?.type === "string") frames.push(frame as Frame);
      this.#data = "";
    }
    return frames;
  }

  /** At the end of the stream, returns a last frame that no blank line ended. */
  flush(): Frame[] {
    return this.processChunk("\r\r");
  }

  reset(): void {
    this.#decoder = new TextDecoder();
    this.flush();
  }
}
