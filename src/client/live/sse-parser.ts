import { isRecord } from "../../protocol/json.js";
import type { AgentEvent } from "../events.js";
import { parseJson } from "../http/http.js";

/**
 * Reads server-sent events whose data is a JSON object with a string `type`. Other frames, and
 * lines other than `data:`, are skipped. Chunks may end anywhere, even inside a character.
 */
export class SseParser<Frame = AgentEvent> {
  #decoder = new TextDecoder();
  #partialLine = "";
  #data: string[] = [];

  /** Returns the frames that this chunk completes. */
  processChunk(chunk: Uint8Array | string): Frame[] {
    const text = typeof chunk === "string" ? chunk : this.#decoder.decode(chunk, { stream: true });
    const frames: Frame[] = [];
    let start = 0;
    for (let end = text.indexOf("\n"); end >= 0; end = text.indexOf("\n", start)) {
      const line = this.#partialLine + text.slice(start, end);
      this.#partialLine = "";
      start = end + 1;
      if (line.startsWith("data:")) {
        // JSON ignores the space after the colon, and a carriage return at the end.
        this.#data.push(line.slice("data:".length));
      } else if (this.#data.length > 0 && (line === "" || line === "\r")) {
        const frame = parseFrame<Frame>(this.#data.splice(0).join("\n"));
        if (frame) frames.push(frame);
      }
    }
    this.#partialLine += text.slice(start);
    return frames;
  }

  /** At the end of the stream, returns a last frame that no blank line ended. */
  flush(): Frame[] {
    return this.processChunk("\n\n");
  }

  reset(): void {
    this.#decoder = new TextDecoder();
    this.#partialLine = "";
    this.#data = [];
  }
}

export function parseFrame<Frame>(text: string): Frame | undefined {
  const frame = parseJson(text);
  return isRecord(frame) && typeof frame.type === "string" ? (frame as Frame) : undefined;
}
