// One user's session. It keeps the transcript that the server must have, and compares the two.
import assert from "node:assert/strict";
import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { withTimeout } from "../lib/system.mjs";

const PATIENCE_MS = 60_000;
const ACTIONS = "say say say stream stream sql sql sql file ask schedule fork reconnect".split(" ");

/** Repeats a request that the client does not retry, for as long as the server is down. */
async function persistently(request) {
  const deadline = performance.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await request();
    } catch (error) {
      const isOutage = error.is?.("NETWORK_ERROR") || error.is?.("WEBSOCKET_ERROR");
      if (!isOutage || performance.now() > deadline) throw error;
      await sleep(200);
    }
  }
}

const textsOf = (messages) => messages.map(({ text }) => text);

export class Visit {
  #client;
  #chat;
  #conversation;
  /** For each turn on the present branch: its kind, and the texts of its messages. */
  #turns = [];

  constructor(client) {
    this.#client = client;
    this.#chat = client.chat.session({ agentId: "soak", sessionId: randomUUID() });
  }

  /** Does one thing at random, and resolves with its name. */
  async act() {
    this.#conversation ??= await persistently(() => this.#chat.watch({ limit: 200 }));
    const last = this.#turns.at(-1)?.kind;
    let action = ACTIONS[randomInt(ACTIONS.length)];
    if (action === "fork" && last !== "say" && last !== "sql") action = "say";
    const { sessionId } = this.#chat;
    await withTimeout(this.#do(action), PATIENCE_MS, `"${action}" in the session ${sessionId}`);
    return action;
  }

  leave() {
    this.#conversation?.close();
    this.#conversation = undefined;
  }

  /** Throws if an acknowledged input, or what came of it, is missing or is there twice. */
  async verify() {
    const { sessionId, branchId } = this.#chat;
    const stored = await persistently(() => this.#client.getBranchMessages(sessionId, branchId));
    assert.deepEqual(textsOf(stored), this.#expected);
  }

  async delete() {
    const { sessionId } = this.#chat;
    await persistently(() => this.#client.deleteSession(sessionId)).catch((error) => {
      // An earlier try was stored, and its answer was lost.
      if (!error.is?.("NOT_FOUND")) throw error;
    });
    assert.equal(await persistently(() => this.#client.getSession(sessionId)), null);
  }

  get #expected() {
    return this.#turns.flatMap(({ texts }) => texts);
  }

  async #do(action) {
    const text = `${action} ${randomUUID()}`;
    switch (action) {
      case "reconnect":
        return this.leave();
      case "sql": {
        const rows = this.#turns.filter(({ kind }) => kind === "sql").length + 1;
        await this.#chat.submitText(text);
        return this.#expect(action, text, `${rows} rows`);
      }
      case "file": {
        const { sessionId, branchId } = this.#chat;
        const blob = new Blob([randomBytes(randomInt(1, 200_000))]);
        const file = await persistently(() =>
          this.#client.uploadContent(sessionId, branchId, blob),
        );
        await this.#chat.submitText(text, { attachments: [file] });
        return this.#expect(action, text, `${blob.size} bytes`);
      }
      case "ask":
        await this.#chat.submitText(text);
        await this.#until(({ requests }) => requests.length > 0);
        await this.#chat.respond(this.#conversation.requests[0], "yes");
        return this.#expect(action, text, "yes");
      case "schedule":
        await this.#chat.submitText(text);
        return this.#expect(action, text, "", `reminder of ${text}`);
      case "fork": {
        const { id } = this.#conversation.messages.at(-2);
        await persistently(() => this.#chat.edit(id, text));
        this.#turns.pop();
        return this.#expect(action, text, text);
      }
      default:
        await this.#chat.submitText(text);
        return this.#expect(action, text, text);
    }
  }

  /** Waits for the turn's messages, and checks all that the live conversation shows. */
  async #expect(kind, text, reply, ...later) {
    const texts = [text, `${this.#turns.length + 1}:${reply}`, ...later];
    this.#turns.push({ kind, texts });
    await this.#until(
      ({ messages, status }) => status === "idle" && messages.at(-texts.length)?.text === text,
    );
    const shown = textsOf(this.#conversation.messages);
    assert.deepEqual(shown, this.#expected.slice(-shown.length));
  }

  async #until(isReached) {
    const conversation = this.#conversation;
    let unsubscribe;
    await new Promise((resolve) => {
      const check = () => isReached(conversation) && resolve();
      unsubscribe = conversation.subscribe(check);
      check();
    });
    unsubscribe();
  }
}
