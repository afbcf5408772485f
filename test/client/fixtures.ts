/** Events as the server logs them, without their envelope. */
const TIME = "2027-01-01T00:00:00.000Z";

export const SCOPE = { agentId: "a", sessionId: "s", branchId: "main" };

export const runStarted = (runtimeRunId) => ({
  type: "BRANCH_RUN_STARTED",
  runtimeRunId,
  agentId: "a",
  startedAt: TIME,
});

export const runCompleted = (runtimeRunId, fields = {}) => ({
  type: "BRANCH_RUN_COMPLETED",
  runtimeRunId,
  agentId: "a",
  completedAt: TIME,
  cancelled: false,
  ...fields,
});

export const messageStarted = (messageId, role = "assistant") => ({
  type: "MESSAGE_STARTED",
  messageId,
  role,
  createdAt: TIME,
});

export const textDelta = (messageId, text) => ({ type: "TEXT_DELTA", messageId, text });

export const textAdded = (messageId, text) => ({
  type: "CONTENT_ADDED",
  messageId,
  content: { $type: "text", text },
});

export const messageCompleted = (messageId, status?) => ({
  type: "MESSAGE_COMPLETED",
  messageId,
  status,
});

export const stateDelta = (op, path, value?, agentId = "a") => ({
  type: "STATE_DELTA",
  agentId,
  patch: [{ op, path, value }],
});

export const question = (permissionId) => ({
  type: "PERMISSION_REQUEST",
  permissionId,
  sourceName: "a",
  functionName: "refund",
  callId: "c",
  expiresAt: TIME,
});

export const requestEnded = (requestId, type = "AGENT_REQUEST_RESOLVED") => ({ type, requestId });

export const toolCall = (requestId, toolName, fields = {}) => ({
  type: "CLIENT_TOOL_INVOKE_REQUEST",
  requestId,
  toolName,
  callId: requestId,
  arguments: {},
  ...fields,
});

export const custom = (payload) => ({ type: "note", payload, from: "a" });

/** A whole turn of 13 events: the user says `ask <id>`, and the agent streams `reply <id>`. */
export const turn = (id) => [
  runStarted(id),
  { type: "MESSAGE_TURN_STARTED", messageTurnId: id },
  messageStarted(`${id}-user`, "user"),
  textAdded(`${id}-user`, `ask ${id}`),
  messageCompleted(`${id}-user`),
  messageStarted(id),
  { type: "TEXT_MESSAGE_START", messageId: id, role: "assistant" },
  textDelta(id, "reply "),
  textDelta(id, id),
  { type: "TEXT_MESSAGE_END", messageId: id },
  textAdded(id, `reply ${id}`),
  messageCompleted(id),
  runCompleted(id),
];

export const textsOf = (conversation) => conversation.messages.map((message) => message.text);

export function deferred() {
  let resolve;
  const promise = new Promise((settle) => (resolve = settle));
  return { promise, resolve };
}

/** Everything that a client's handlers hear. */
export function record(client) {
  const heard = { events: [], errors: [], statuses: [] };
  client.onAny((event) => heard.events.push(event));
  client.onError((error) => heard.errors.push(error));
  client.onStatus((status) => heard.statuses.push(status));
  return heard;
}
