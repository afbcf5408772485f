/** The ways HPD's documentation uses its client. One test compiles these, and another runs them. */
import {
  AgentClient,
  createExpandedToolHarness,
  EventTypes,
  isTextDeltaEvent,
  type AgentEvent,
  type ChatSession,
  type InputReceipt,
  type RespondResult,
} from "../../src/client/index.js";

export async function quickStart(baseUrl: string, applyEvent: (event: AgentEvent) => void) {
  const client = new AgentClient({ baseUrl });
  client.tools.register("get_active_view", () => ({ activeView: "chat" }));
  const chat = await client.chat.open({
    agentId: "assistant",
    branchId: "main",
    session: { create: { metadata: { title: "New chat" } } },
  });

  (await chat.getBranchEvents()).forEach(applyEvent);
  client.onAny((event) => applyEvent(event));
  await chat.subscribeLive();
  await chat.submitText("Hello", { runConfig: { modelId: "gpt-4o", chat: { temperature: 0.3 } } });
  return client;
}

export async function lowLevel(baseUrl: string, write: (text: string) => void) {
  const client = new AgentClient(baseUrl);
  const tool = { name: "get_active_view", description: "The open view", parametersSchema: {} };
  client.tools.registerToolHarness(createExpandedToolHarness("browser", [tool]), (request) => {
    return { activeView: request.toolName, ...request.arguments };
  });
  client.on(EventTypes.TEXT_DELTA, (event) => {
    write(event.text);
  });

  const ids = { agentId: "assistant", sessionId: "session-1", branchId: "main" };
  await client.start(ids);
  await client.run({ type: EventTypes.USER_TEXT_INPUT, ...ids, text: "Hello" });
  return client;
}

export async function httpApi(baseUrl: string, transport: "sse" | "websocket") {
  const client = new AgentClient({ baseUrl, transport });
  const sessions = await client.api.searchSessions({ metadata: { projectId: "p1" } });
  return client.api.getBranchEvents(sessions[0].id, "main");
}

/** Only compiled. */
export async function types(client: AgentClient, chat: ChatSession) {
  client.onAny((event) => {
    switch (event.type) {
      case EventTypes.TEXT_DELTA:
        return event.text satisfies string;
      case EventTypes.PERMISSION_REQUEST:
        return chat.respond(event, { approved: true, choice: "allow_always" });
      case EventTypes.CLARIFICATION_REQUEST:
        // @ts-expect-error A clarification is answered with text.
        return chat.respond(event, true);
      case EventTypes.STATE_SNAPSHOT:
        return event.anything;
      case "my_event":
      case "Ticket:Opened":
        return event.payload;
      default:
        return isTextDeltaEvent(event) && event;
    }
  });
  client.on("my_event", (event) => event.payload);
  client.on<{ count: number }>("counted", (event) => event.payload.count satisfies number);
  // @ts-expect-error A text delta has no payload.
  client.on(EventTypes.TEXT_DELTA, (event) => event.payload);

  (await client.run({ type: "my_event", payload: 1 })) satisfies InputReceipt;
  (await client.run({ type: "USER_TEXT_INPUT", text: "Hi" })) satisfies InputReceipt;
  (await client.run({ type: "INTERRUPTION_REQUEST" })) satisfies undefined;
  const answer = { type: EventTypes.PERMISSION_RESPONSE, permissionId: "p", approved: true };
  (await client.run(answer)) satisfies RespondResult;
  // @ts-expect-error Text input needs text.
  await client.run({ type: "USER_TEXT_INPUT" });

  (await chat.watch<{ todos: string[] }>()).state.todos satisfies string[];
  new AgentClient({ baseUrl: "/api", WebSocket, fetch, token: async () => "token" });
}
