// Many users, each with a bare WebSocket. The client would not do: it retries what is refused.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import { inParallel } from "./chats.mjs";

const MAX_SENDS_AT_ONCE = 1000;

export class Crowd {
  sent = 0;
  accepted = 0;
  completed = 0;
  /** How long each refusal took. */
  refusalsMs = [];
  #sockets;
  #input;
  #sentAt = new Map();
  #onCompleted;

  /** `input` is what each of them sends. */
  static async connect(server, users, input) {
    const crowd = new Crowd();
    crowd.#input = input;
    crowd.#sockets = await inParallel(users, 20, async (index) => {
      const headers = { authorization: `Bearer ${await server.tokenFor(`user-${index}`)}` };
      const url = `${server.url}/agents/wide/sessions/${index}/branches/main/ws?frames=batch`;
      const socket = new WebSocket(url, { headers });
      socket.on("message", (data) => crowd.#receive(socket, JSON.parse(data)));
      await once(socket, "open");
      return socket;
    });
    return crowd;
  }

  /** The first `users` each send again as soon as their turn ends. */
  async closedLoop(users, ms) {
    this.#onCompleted = (socket) => this.#send(socket);
    for (const socket of this.#sockets.slice(0, users)) this.#send(socket);
    await sleep(ms);
    this.#onCompleted = undefined;
  }

  /** They take turns to send at this rate, or as near it as this thread can, whatever comes back. */
  async openLoop(perSecond, ms) {
    const start = performance.now();
    for (let count = 0; performance.now() - start < ms; await sleep(1)) {
      const due = ((performance.now() - start) * perSecond) / 1000;
      const last = Math.min(due, count + MAX_SENDS_AT_ONCE);
      while (count < last) this.#send(this.#sockets[count++ % this.#sockets.length]);
    }
  }

  /** Resolves when every input has been refused, or has had its turn. */
  async settle() {
    while (this.#sentAt.size > 0 || this.completed < this.accepted) await sleep(10);
  }

  close() {
    for (const socket of this.#sockets) socket.terminate();
  }

  #send(socket) {
    const ref = this.sent++;
    this.#sentAt.set(ref, performance.now());
    socket.send(JSON.stringify({ ref, ...this.#input }));
  }

  #receive(socket, { events = [], replies = [] }) {
    for (const { ref, status, body } of replies) {
      if (status === 202) this.accepted++;
      else if (body.code !== "Overloaded") throw new Error(`${status}: ${body.title}`);
      else this.refusalsMs.push(performance.now() - this.#sentAt.get(ref));
      this.#sentAt.delete(ref);
    }
    for (const { type, errorMessage } of events) {
      if (type !== "BRANCH_RUN_COMPLETED") continue;
      if (errorMessage) throw new Error(errorMessage);
      this.completed++;
      this.#onCompleted?.(socket);
    }
  }
}
