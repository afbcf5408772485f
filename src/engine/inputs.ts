/** Turns what a client sent into what the agent gets, refusing what a client may not send. */
import { type Caller, Hook, USER_MESSAGE, eventTypeProblem } from "../protocol/contract.js";
import type {
  CustomInput,
  TurnInput,
  UserMessagesInput,
  UserTextInput,
} from "../protocol/inputs.js";
import { isRecord } from "../protocol/json.js";
import type { GuardedRunConfig } from "../protocol/manifest.js";
import type { Deployment } from "./agents/deployments.js";
import { REVIEW_INPUT } from "./door/reviews.js";
import { SCHEDULE_INPUT } from "./door/schedules.js";
import type { Principal } from "./principal.js";
import { Refusal } from "./refusal.js";
import type { NewInput } from "./turns/inbox.js";

const GUARDED: GuardedRunConfig[] = ["permissionOverrides", "additionalSystemInstructions"];
/** Inputs that only the server makes. */
const SERVER_TYPES = [REVIEW_INPUT, SCHEDULE_INPUT];

export function toNewInput(
  sent: TurnInput,
  deployment: Deployment,
  principal: Principal,
): NewInput {
  const { caller } = principal;
  const { inputId, responderId } = sent;
  const agentId = deployment.manifest.id;
  const { type, payload, messages } = contentOf(narrowed(sent, deployment), caller);
  checkSender(type, deployment, principal);
  const { handlers, payloads } = deployment;
  if (!handlers.has(type) && !handlers.has(Hook.other)) {
    const known = [...handlers].filter((name) => !name.startsWith("__")).join(", ");
    const message = `Agent "${agentId}" has no handler for "${type}". It handles: ${known}.`;
    throw new Refusal("UnhandledEvent", message);
  }
  const attachmentIds =
    sent.type === "USER_TEXT_INPUT" ? (sent as UserTextInput).attachments : undefined;
  const checked = type === USER_MESSAGE ? payload : payloads.check(type, payload);
  return { agentId, type, payload: checked, caller, inputId, responderId, messages, attachmentIds };
}

function checkSender(type: string, { manifest }: Deployment, { isOperator }: Principal): void {
  const isSubscribed = (name: string): boolean =>
    name === type || name.slice(name.indexOf(":") + 1) === type;
  if (manifest.subscribes.some(isSubscribed)) {
    throw new Refusal(
      "Forbidden",
      `Agent "${manifest.id}" takes "${type}" only from other agents.`,
    );
  }
  if (
    !isOperator &&
    Object.hasOwn(manifest.events, type) &&
    manifest.events[type]!.from === "operator"
  ) {
    throw new Refusal("Forbidden", `Only an operator may send "${type}" events.`);
  }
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

function textContent(text: string, { runConfig = {} }: TurnInput): Content {
  return { type: USER_MESSAGE, payload: { text, attachments: [], runConfig } };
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
function narrowed(sent: TurnInput, { manifest }: Deployment): TurnInput {
  if (!sent.runConfig) return sent;
  const runConfig = { ...sent.runConfig };
  for (const key of GUARDED) if (!manifest.runConfig.allow.includes(key)) delete runConfig[key];
  return { ...sent, runConfig };
}
