/** The live stream as a WebSocket, which also takes every kind of input. */
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { setImmediate as nextPass, setTimeout as sleep } from "node:timers/promises";
import { type WebSocket, WebSocketServer } from "ws";
import type { Address } from "../engine/conversations.js";
import { HEAVY_CHARS, makeWay } from "../engine/make-way.js";
import type { StreamQuery } from "../protocol/frames.js";
import type { RespondResult } from "../protocol/inputs.js";
import { isRecord } from "../protocol/json.js";
import type { Problem } from "../protocol/resources.js";
import { requireAccess } from "./access/policy.js";
import type { Hold } from "./access/quotas.js";
import { MAX_BODY_BYTES, parseJson, validate } from "./body.js";
import { type Answer, commandFor, respond, submit } from "./commands.js";
import type { HttpServices } from "./services.js";
import { Intake } from "./intake.js";
import { LiveStream, type Transport } from "./live-stream.js";
import { HttpError, refuseSocket, toProblem } from "./problem.js";
import { ReadGate } from "./read-gate.js";
import * as schemas from "./schemas.js";

const PATH = /^\/agents\/([^/]+)\/sessions\/([^/]+)\/branches\/([^/]+)\/ws$/;
const SUBPROTOCOL = "dormer";
/** Past this many unanswered frames, the socket is not read until some are answered. */
const MAX_UNANSWERED = 256;
const MAX_MISSED_PINGS = 3;
/** How long a socket is left unread after an overload. A flood then comes in cheap batches. */
const REST_MS = 250;
const GOING_AWAY = 1001;
const TRY_AGAIN_LATER = 1013;

export class WebSockets {
  readonly #server = new WebSocketServer({
    noServer: true,
    maxPayload: MAX_BODY_BYTES,
    handleProtocols: (offered) => offered.has(SUBPROTOCOL) && SUBPROTOCOL,
  });
  readonly #intake = new Intake();

  constructor(private readonly services: HttpServices) {}

  async upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const { access, engine, quotas, report } = this.services;
    socket.on("error", () => socket.destroy());
    try {
      access.checkOrigin(request);
      const url = new URL(request.url!, "http://server");
      const address = { ...idsOf(url), principal: await access.authenticate(request) };
      const query = validate(schemas.streamQuery, Object.fromEntries(url.searchParams), "query");
      requireAccess("owner", address.principal);
      quotas.countRequest(address.principal);
      if (socket.destroyed) return;
      socket.once("close", quotas.takeStream(address.principal));
      const { head: last } = await engine.conversations.prepare(address, query);
      // The client takes the handshake to mean that it will miss nothing from now on.
      if (query.after === undefined) Object.assign(query, { after: last, generation: undefined });
      this.#server.handleUpgrade(request, socket, head, (webSocket) => {
        new Connection(this.services, this.#intake, webSocket, socket, address, query);
      });
    } catch (error) {
      refuseSocket(socket, toProblem(error, report));
    }
  }

  close(): void {
    for (const webSocket of this.#server.clients) webSocket.terminate();
  }
}

class Connection implements Transport {
  readonly #stream: LiveStream;
  readonly #hold: Hold;
  readonly #gate: ReadGate;
  /** Of the frame that is arriving, and of those not yet answered. */
  #arrivingBytes = 0;
  #unansweredBytes = 0;
  #unanswered = 0;
  #missedPings = 0;
  /** The answer to the inputs that arrive while it rests. */
  #overloaded: Answer | undefined;
  /** After a heavy frame is parsed. The frames behind it wait too, so that they stay in order. */
  #pause: Promise<void> | undefined;

  constructor(
    private readonly services: HttpServices,
    private readonly intake: Intake,
    private readonly webSocket: WebSocket,
    private readonly socket: Duplex,
    private readonly address: Address,
    query: StreamQuery,
  ) {
    const { engine, streams, quotas } = services;
    this.#hold = quotas.holdIncomingBytes(address.principal);
    this.#gate = new ReadGate(webSocket, socket);
    const stream = (this.#stream = new LiveStream(streams, this, address, query));
    const subscribed = engine.conversations.subscribe(address, stream, query);
    // The stream must have begun, and its tools be known, before its inputs are answered.
    void this.#gate.holdFor(subscribed.catch(() => this.end()));
    streams.add(stream);

    // `ws` gathers a frame out of sight, so its bytes are counted on the way there.
    socket.prependListener("data", (chunk: Buffer) => this.#count(chunk.length));
    webSocket.on("message", (data) => void this.#receive(data as Buffer));
    webSocket.on("pong", () => (this.#missedPings = 0));
    // `ws` closes the socket itself, with a code that names the fault.
    webSocket.on("error", () => {});
    webSocket.on("close", () => {
      this.#hold(0);
      streams.remove(stream);
      subscribed.then(
        (unsubscribe) => unsubscribe(),
        () => {},
      );
    });
  }

  get bufferedBytes(): number {
    return this.webSocket.bufferedAmount;
  }

  open(): void {}

  send(frames: string[]): void {
    this.socket.cork();
    for (const frame of frames) this.webSocket.send(frame);
    this.socket.uncork();
  }

  heartbeat(): void {
    if (++this.#missedPings > MAX_MISSED_PINGS) this.destroy();
    else this.webSocket.ping();
  }

  drained(): Promise<void> {
    if (!this.socket.writable) return Promise.resolve();
    return new Promise((resolve) => this.socket.write("", () => resolve()));
  }

  end(): void {
    this.webSocket.close(GOING_AWAY);
  }

  destroy(): void {
    this.webSocket.terminate();
  }

  #count(arrivedBytes: number): void {
    this.#arrivingBytes += arrivedBytes;
    if (this.socket.destroyed) return;
    try {
      this.#hold(this.#arrivingBytes + this.#unansweredBytes);
    } catch (error) {
      this.webSocket.close(TRY_AGAIN_LATER, (error as HttpError).code);
      this.destroy();
    }
  }

  async #receive(data: Buffer): Promise<void> {
    const { engine, quotas, report } = this.services;
    this.#arrivingBytes = 0;
    // A client can go on sending until it answers the close.
    if (this.#stream.isEnded) return;
    this.#unansweredBytes += data.length;
    if (++this.#unanswered === MAX_UNANSWERED) this.#gate.hold();
    let sent: Record<string, unknown> = {};
    let answer: Answer;
    try {
      const parsed = parseJson(data);
      if (isRecord(parsed)) sent = parsed;
      if (data.length > HEAVY_CHARS)
        this.#pause ??= makeWay().then(() => (this.#pause = undefined));
      if (this.#pause) await this.#pause;
      quotas.countRequest(this.address.principal);
      const command = commandFor(sent.type);
      const isInput = command === submit;
      // An input that is sure to be refused need not wait for that.
      const entering = isInput && this.#overloaded ? undefined : this.intake.enter(isInput);
      if (entering) await this.#gate.holdFor(entering);
      // The session may have been deleted while the frame waited.
      if (this.#stream.isEnded) return;
      const known = isInput ? this.#overloaded : undefined;
      answer = known ?? (await command(engine.conversations, this.address, parsed));
    } catch (error) {
      const problem = toProblem(error, report);
      answer = { status: problem.status, body: problem };
      if (problem.code === "Overloaded" && !this.#overloaded) void this.#rest(answer);
    }
    this.#unansweredBytes -= data.length;
    this.#count(0);
    if (this.#unanswered-- === MAX_UNANSWERED) this.#gate.release();

    const { ref } = sent;
    if (typeof ref === "number" && this.#stream.isBatched) this.#stream.reply({ ref, ...answer });
    else this.#tellIfRefused(sent, answer);
  }

  async #rest(refusal: Answer): Promise<void> {
    this.#overloaded = refusal;
    const rested = sleep(REST_MS, undefined, { ref: false });
    // Sockets that were refused together are read again by degrees.
    await this.#gate.holdFor(rested.then(() => this.intake.enter(false)));
    // By the end of the next pass, it has passed on the frames that it held.
    await nextPass();
    this.#overloaded = undefined;
  }

  /** A frame without a `ref` gets no reply, but its sender must still learn of a refusal. */
  #tellIfRefused(sent: Record<string, unknown>, { status, body }: Answer): void {
    if (status >= 400) {
      const { code, title: message } = body as Problem;
      const inputId = typeof sent.inputId === "string" ? sent.inputId.slice(0, 256) : undefined;
      this.#stream.notify({ type: "INPUT_REJECTED", status, code, message, inputId });
      return;
    }
    const result = body as RespondResult;
    if (commandFor(sent.type) !== respond || result.accepted) return;
    this.#stream.notify({
      type: "AGENT_RESPONSE_REJECTED",
      requestId: result.requestId,
      responseEventType: sent.type as string,
      status: result.status,
      reason: result.message,
      rejectedAt: new Date().toISOString(),
    });
  }
}

function idsOf({ pathname }: URL): Omit<Address, "principal"> {
  const segments = PATH.exec(pathname)?.slice(1);
  if (!segments) throw new HttpError(404, "NotFound", `There is no WebSocket at ${pathname}.`);
  try {
    const [agentId, sessionId, branchId] = segments.map((segment) =>
      schemas.id.parse(decodeURIComponent(segment)),
    );
    return { agentId: agentId!, sessionId: sessionId!, branchId: branchId! };
  } catch {
    throw new HttpError(400, "InvalidRequest", "An id must be 1 to 256 printable characters.");
  }
}
