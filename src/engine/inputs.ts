/** Turns what a client sent into what the agent gets, refusing what a client may not send. */
import { type Caller, Hook, USER_MESSAGE, eventTypeProblem } from "../protocol/contract.js";
import type {
  CustomInput,
  TurnInput,
  UserMessagesInput,
  UserTextInput,
} from "../protocol/inputs.js";
import { isRecord } from "../protocol/json.js";
import type { RunConfig } from "../protocol/run-config.js";
import type { Deployment } from "./agents/deployments.js";
import { REVIEW_INPUT } from "./door/reviews.js";
import { Refusal } from "./refusal.js";
import type { NewInput } from "./turns/inbox.js";

/** Inputs that only the server makes. */
const SERVER_TYPES = [REVIEW_INPUT, "schedule"];

export function toNewInput(sent: TurnInput, deployment: Deployment, caller: Caller): NewInput {
  const { inputId, responderId } = sent;
  const agentId = deployment.manifest.id;
  const { type, payload, messages } = contentOf(sent, caller);
  const { handlers } = deployment;
  if (!handlers.has(type) && !handlers.has(Hook.other)) {
    const known = [...handlers].filter((name) => !name.startsWith("__")).join(", ");
    const message = `Agent "${agentId}" has no handler for "${type}". It handles: ${known}.`;
    throw new Refusal("UnhandledEvent", message);
  }
  return { agentId, type, payload, caller, inputId, responderId, messages };
}

type Content = Pick<NewInput, "type" | "payload" | "messages">;

function contentOf(sent: TurnInput, caller: Caller): Content {
  if (sent.type === "USER_TEXT_INPUT") return textContent((sent as UserTextInput).text, sent);
  if (sent.type === "USER_MESSAGES_INPUT")
    return messagesContent(sent as UserMessagesInput, caller);

  const { type, payload = {} } = sent as CustomInput;
  const problem = eventTypeProblem(type);
  if (problem) throw new Refusal("InvalidInput", problem);
  if (SERVER_TYPES.includes(type)) {
    throw new Refusal("Forbidden", `Only the server sends "${type}" events. Use another type.`);
  }
  if (type !== USER_MESSAGE) return { type, payload };
  if (isRecord(payload) && typeof payload.text === "string" && payload.text !== "") {
    return textContent(payload.text, sent);
  }
  throw new Refusal("InvalidInput", `A "${USER_MESSAGE}" event needs the payload { text }.`);
}

function textContent(text: string, { runConfig }: TurnInput): Content {
  return { type: USER_MESSAGE, payload: { text, attachments: [], runConfig: narrowed(runConfig) } };
}

function messagesContent(sent: UserMessagesInput, caller: Caller): Content {
  const messages = sent.messages.map(({ role = "user", content }) => ({ role, content }));
  const fromUser = messages.filter(({ role }) => role === "user");
  if (caller.kind === "user" && fromUser.length < messages.length) {
    throw new Refusal("Forbidden", 'A user may send only messages with the role "user".');
  }
  return { ...textContent(fromUser.map(({ content }) => content).join("\n\n"), sent), messages };
}

/** Leaves out what would let a client widen the agent's powers. */
function narrowed(runConfig: RunConfig | undefined): RunConfig {
  if (!runConfig) return {};
  const { permissionOverrides, additionalSystemInstructions, ...rest } = runConfig;
  return rest;
}
