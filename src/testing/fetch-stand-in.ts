/** Hands an agent's requests to the test's function. Nothing reaches the network. */
import type { Fetch } from "../effects/fetch.js";
import type { World } from "./world.js";

/** Longer than the engine waits for a body to follow its headers. */
const BODY_PATIENCE_MS = 100;

export type FetchStandIn = (
  request: Request,
  clock: {
    /** Resolves when the test has moved the clock this far. */
    wait: (ms: number) => Promise<void>;
  },
) => Response | Promise<Response>;

export interface SentRequest {
  method: string;
  url: string;
  headers: Record<string, string>;
  body: string;
}

export function standInFetch(
  standIn: FetchStandIn | undefined,
  sent: SentRequest[],
  world: () => World,
): Fetch {
  return async (url, init) => {
    const request = new Request(url, init);
    const { method, headers } = request;
    const signal = init.signal!;
    signal.throwIfAborted();
    const body = new TextDecoder().decode(init.body as Uint8Array<ArrayBuffer> | undefined);
    sent.push({ method, url: url.href, headers: Object.fromEntries(headers), body });
    if (!standIn) {
      const message = "testAgent makes no real requests; give it a `fetch` function";
      throw new TypeError("fetch failed", { cause: { code: `ECONNREFUSED: ${message}` } });
    }

    let hasAnswered = false;
    let release = world().holdFor();
    const holdAgain = (): void => {
      release();
      if (!signal.aborted) release = world().holdFor(hasAnswered ? BODY_PATIENCE_MS : undefined);
    };
    const wait = async (ms: number): Promise<void> => {
      release();
      await new Promise<void>((resolve) => world().time.view().after(ms, resolve));
      holdAgain();
    };
    const aborted = new Promise<never>((_, reject) => {
      signal.addEventListener("abort", () => {
        release();
        reject(signal.reason as Error);
      });
    });
    try {
      const response = await Promise.race([standIn(request, { wait }), aborted]);
      hasAnswered = true;
      holdAgain();
      const watcher = new TransformStream({ flush: () => release() });
      if (response.body)
        return new Response(response.body.pipeThrough(watcher, { signal }), response);
      release();
      return response;
    } catch (error) {
      release();
      throw error;
    }
  };
}
