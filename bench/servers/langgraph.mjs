// LangGraph JS with the SQLite checkpointer, one thread per session, behind a minimal WebSocket server.
import { Annotation, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { WebSocketServer } from "ws";
import { TOKENS_PER_TURN, initialItems, token } from "../lib/spec.mjs";

const checkpointer = SqliteSaver.fromConnString(process.env.DATABASE);
// The checkpointer's default (WAL with synchronous=NORMAL) does not sync a commit.
if (process.env.SYNC) checkpointer.db.pragma("synchronous = FULL");

const State = Annotation.Root({ input: Annotation(), count: Annotation(), items: Annotation() });
const graph = (node) =>
  new StateGraph(State).addNode("turn", node).addEdge(START, "turn").compile({ checkpointer });

const counter = graph(({ count = 0 }) => ({ count: count + 1 })); // `input` holds the last text
const stream = graph((_, { writer }) => {
  for (let i = 0; i < TOKENS_PER_TURN; i++) writer(token(i));
  return {};
});
const bigstate = graph(({ input: { index, text }, items = initialItems() }) => ({
  items: items.with(index, { id: index, rev: items[index].rev + 1, text }),
}));

const turns = {
  counter: async (input, config) => (await counter.invoke({ input }, config)).count,
  bigstate: async (input, config) => (await bigstate.invoke({ input }, config)).items[input.index],
  async stream(input, config, send) {
    for await (const text of await stream.stream({ input }, { ...config, streamMode: "custom" }))
      send({ type: "token", text });
    return null;
  },
};

new WebSocketServer({ host: process.env.HOST, port: process.env.PORT }).on(
  "connection",
  (ws, { url }) => {
    const send = (frame) => ws.send(JSON.stringify(frame));
    // "exit" writes one checkpoint per turn, before the run returns.
    const config = { configurable: { thread_id: url }, durability: "exit" };
    const turn = turns[url.split("/")[1]];
    ws.on("message", async (data) =>
      send({ type: "reply", value: await turn(JSON.parse(data).input, config, send) }),
    );
  },
);

process.on("SIGTERM", () => {
  checkpointer.db.close();
  process.exit();
});
