// RivetKit actors. State is saved lazily by default, so each turn awaits an immediate save.
import { actor, setup } from "rivetkit";
import { db } from "rivetkit/db";
import { SQL_WINDOW, TOKENS_PER_TURN, initialItems, token } from "../lib/spec.mjs";

/** An actor that offers `turn` both as an action and on a raw WebSocket. */
const agent = (config, turn) =>
  actor({
    ...config,
    actions: { turn },
    onWebSocket(c, ws) {
      ws.addEventListener("message", async ({ data }) =>
        ws.send(JSON.stringify(await turn(c, JSON.parse(data)))),
      );
    },
  });

const counter = agent({ state: { count: 0, last: "" } }, async (c, text) => {
  const count = ++c.state.count;
  c.state.last = text;
  await c.saveState({ immediate: true });
  return count;
});

const stream = actor({
  actions: {
    turn(c) {
      for (let i = 0; i < TOKENS_PER_TURN; i++) c.broadcast("token", token(i));
    },
  },
});

const bigstate = agent(
  { createState: () => ({ items: initialItems() }) },
  async (c, { index, text }) => {
    const item = { id: index, rev: c.state.items[index].rev + 1, text };
    c.state.items[index] = item;
    await c.saveState({ immediate: true });
    return item;
  },
);

const onMigrate = (db) =>
  db.execute("CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL)");
const sql = agent({ db: db({ onMigrate }) }, async (c, text) => {
  await c.db.execute("INSERT INTO notes (text) VALUES (?)", text);
  return c.db.execute("SELECT id, text FROM notes ORDER BY id DESC LIMIT ?", SQL_WINDOW);
});

await setup({ use: { counter, stream, bigstate, sql }, noWelcome: true }).startAndWait();
process.stdout.write("ready\n");
