/** An instance's `fetch`. The server makes each request, as an effect; nothing leaves from here. */
import { createHash } from "node:crypto";
import { ENDPOINT_ORIGIN } from "../protocol/contract.js";
import type { BodyPart, Call, FetchCall, FetchResult } from "../protocol/effects.js";
import { describeError } from "../protocol/errors.js";
import { sendAhead } from "../protocol/parts.js";
import type { Instance, PendingCall } from "./instance.js";

const STATUSES_WITHOUT_BODY = [204, 205, 304];

export function createFetch(instance: Instance): typeof fetch {
  return async (input, init) => {
    const request = new Request(input, init);
    const { signal } = request;
    signal.throwIfAborted();
    if (request.url.startsWith(`${ENDPOINT_ORIGIN}/`)) return serveEndpoint(instance, request);

    const body = request.body ? Buffer.from(await request.arrayBuffer()) : undefined;
    signal.throwIfAborted();
    const identity = identityOf(request, body);
    const sendPart = (data: string): Promise<unknown> =>
      instance.call({ kind: "part", data }, identity).result;
    const sent = body && (await sendAhead(body, toBase64, sendPart));
    const effect: FetchCall = {
      kind: "fetch",
      url: request.url,
      method: request.method,
      headers: [...request.headers],
      body: sent?.data,
      parts: sent?.parts,
      redirect: request.redirect,
    };
    const head = instance.call(effect, identity);

    // The request is passed along because its signal stops following the caller's once it is freed.
    const untilAborted = (call: PendingCall): Promise<unknown> =>
      new Promise((resolve, reject) => {
        const abort = (): void => {
          instance.cancel(call.key);
          if (call !== head) instance.cancel(head.key);
          reject(request.signal.reason as Error);
        };
        if (request.signal.aborted) return abort();
        request.signal.addEventListener("abort", abort);
        void call.result
          .then(resolve, reject)
          .finally(() => request.signal.removeEventListener("abort", abort));
      });

    const result = (await untilAborted(head)) as FetchResult;
    const readNext = (): Promise<unknown> =>
      untilAborted(instance.call({ kind: "fetch.read", response: head.key }));
    const hasBody = request.method !== "HEAD" && !STATUSES_WITHOUT_BODY.includes(result.status);
    const stream = hasBody ? bodyStream(result, readNext, () => instance.cancel(head.key)) : null;
    const { redirect } = result;
    const query = redirect?.keepsQuery ? new URL(request.url).search : "";
    return Object.defineProperties(new Response(stream, result), {
      url: { value: redirect ? redirect.url + query : request.url },
      redirected: { value: redirect !== undefined },
    });
  };
}

/** Headers are left out, as they hold secrets and tokens that change. So is a random boundary. */
function identityOf(request: Request, body: Buffer | undefined): unknown {
  const boundary = /^multipart\/.*boundary=(.+)$/.exec(request.headers.get("content-type") ?? "");
  return [request.method, request.url, body && digestWithout(body, boundary?.[1])];
}

function digestWithout(body: Buffer, boundary: string | undefined): string {
  const digest = createHash("sha256");
  if (boundary === undefined) digest.update(body);
  else digest.update(body.toString("latin1").replaceAll(boundary, ""), "latin1");
  return digest.digest("base64");
}

function toBase64(bytes: Uint8Array): string {
  return Buffer.from(bytes).toString("base64");
}

function bodyStream(
  first: BodyPart,
  readNext: () => Promise<unknown>,
  cancel: () => void,
): ReadableStream<Uint8Array> {
  const enqueue = (controller: ReadableStreamDefaultController, part: BodyPart): void => {
    // A copy, because a small Buffer is a view of a pool that other conversations share.
    if (part.data) controller.enqueue(new Uint8Array(Buffer.from(part.data, "base64")));
    if (part.done) controller.close();
  };
  return new ReadableStream(
    {
      start: (controller) => enqueue(controller, first),
      pull: async (controller) => enqueue(controller, (await readNext()) as BodyPart),
      cancel,
    },
    { highWaterMark: 0 },
  );
}

/** Serves `context.endpoints`, for a bundle that does not use `context.port`. */
async function serveEndpoint(instance: Instance, request: Request): Promise<Response> {
  const refuse = (status: number, message: string): Response =>
    Response.json({ error: { name: "Error", message } }, { status });
  if (request.headers.get("authorization") !== instance.context.auth.authorization) {
    return refuse(401, "Send the headers in context.auth with each request to an endpoint.");
  }
  const [, route, kind] = new URL(request.url).pathname.split("/");
  if (route !== "send" && route !== "call") return refuse(404, "Use a URL in context.endpoints.");
  try {
    const fields = JSON.parse((await request.text()) || "{}") as object;
    const effect = kind ? { ...fields, kind } : fields;
    const value = route === "send" ? instance.send(effect) : instance.call(effect as Call).result;
    return Response.json({ value: await value });
  } catch (error) {
    return Response.json({ error: describeError(error) }, { status: 400 });
  }
}
