import assert from "node:assert/strict";
import { rssBytes } from "../../lib/processes.mjs";
import { inParallel, newChat, visit } from "../lib/chats.mjs";

export const title = "Stored sessions";
export const sizes = [1000, 1_000_000];

const SESSIONS_PER_USER = 100;
const TOPICS = 10;
const TRIES = 50;

/** Each has an owner, a topic and an empty log. */
async function addSessions(store, count) {
  const firstTime = Date.now() - count;
  await inParallel(count, 20_000, (index) => {
    const id = String(index).padStart(10, "0");
    const userId = `user-${Math.floor(index / SESSIONS_PER_USER)}`;
    const times = { createdAt: firstTime + index, lastActivity: firstTime + index };
    const metadata = { topic: `topic-${index % TOPICS}` };
    return store.createSession({ id, userId, ...times, metadata }, { key: id, id: "main" });
  });
}

export async function run({ server, meter, size }) {
  const operator = await server.client();
  const user = await server.client("user-3");
  const chats = Array.from({ length: TRIES }, () => newChat(user));
  for (const chat of chats) await visit(chat);
  await server.seed((store) => addSessions(store, size));

  await meter.startUp();
  meter.record("Memory after it", rssBytes(server.pids) / 1e6, "MB");
  await meter.median("Connect, and a new session's first turn", TRIES, () => visit(newChat(user)));
  await meter.median("Connect, wake and a turn", TRIES, (index) => visit(chats[index]));

  const finds = (count, request) => async () => assert.equal((await request()).length, count);
  const search = { metadata: { topic: "topic-7" } };
  const listings = {
    "List a user's": finds(50, () => user.listSessions()),
    "List everyone's": finds(50, () => operator.listSessions()),
    "Search a user's": finds(SESSIONS_PER_USER / TOPICS, () => user.searchSessions(search)),
    "Search everyone's": finds(50, () => operator.searchSessions(search)),
  };
  for (const [label, list] of Object.entries(listings)) await meter.median(label, TRIES, list);
  const [after] = await operator.listSessions({ sortDirection: "asc", offset: 50, limit: 1 });
  const lastPage = finds(50, () => operator.listSessions({ after }));
  await meter.median("List everyone's last page", TRIES, lastPage);
  await meter.heavy("The same page, by its offset", () =>
    operator.listSessions({ offset: size - 50 }),
  );
  await meter.median("Delete one", TRIES, (index) => user.deleteSession(chats[index].sessionId));
}
