// Cloudflare Agents SDK worker. Replies leave only after the writes before them commit (output gate).
import { Agent, routeAgentRequest } from "agents";
import { Streams } from "agents/streams";
import { SQL_WINDOW, TOKENS_PER_TURN, emitPaced, initialItems, token } from "../lib/spec.mjs";

/* global TOKENS_PER_CHUNK -- set by the bundler */

const reply = (connection, value) => connection.send(JSON.stringify({ type: "reply", value }));

/** No state broadcast or greeting frames: a turn is one message each way. */
class QuietAgent extends Agent {
  observability = undefined;
  shouldSendProtocolMessages() {
    return false;
  }
}

export class Counter extends QuietAgent {
  initialState = { count: 0, last: "" };
  onMessage(connection, message) {
    const count = this.state.count + 1;
    this.setState({ count, last: JSON.parse(message).input });
    reply(connection, count);
  }
}

export class Stream extends QuietAgent {
  streams = new Streams();
  constructor(ctx, env) {
    super(ctx, env);
    this.lifecycle.use(this.streams);
  }
  async onMessage(connection) {
    const stream = await this.streams.open(crypto.randomUUID());
    const held = [];
    const flush = () => {
      const tokens = held.splice(0);
      stream.append(tokens);
      connection.send(JSON.stringify({ type: "tokens", tokens }));
    };
    for (let i = 0; i < TOKENS_PER_TURN; i++) if (held.push(token(i)) === TOKENS_PER_CHUNK) flush();
    if (held.length) flush();
    stream.close();
    reply(connection, null);
  }
}

export class Paced extends Stream {
  async onMessage(connection) {
    const stream = await this.streams.open(crypto.randomUUID());
    await emitPaced((text) => {
      stream.append([text]);
      connection.send(JSON.stringify({ type: "tokens", tokens: [text] }));
    });
    stream.close();
    reply(connection, null);
  }
}

export class Bigstate extends Agent {
  observability = undefined;
  initialState = { items: initialItems() };
  onMessage(connection, message) {
    const { index, text } = JSON.parse(message).input;
    const { items } = this.state;
    this.setState({ items: items.with(index, { id: index, rev: items[index].rev + 1, text }) });
    reply(connection, null);
  }
}

export class Sql extends QuietAgent {
  onStart() {
    void this.sql`CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL)`;
  }
  onMessage(connection, message) {
    void this.sql`INSERT INTO notes (text) VALUES (${JSON.parse(message).input})`;
    reply(connection, this.sql`SELECT id, text FROM notes ORDER BY id DESC LIMIT ${SQL_WINDOW}`);
  }
}

export default {
  fetch: async (request, env) =>
    (await routeAgentRequest(request, env)) ?? new Response(null, { status: 404 }),
};
