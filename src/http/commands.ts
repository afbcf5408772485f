/** What a client can send to a conversation. Each is an HTTP route, and also a WebSocket frame. */
import { z } from "zod";
import type { Address, Conversations } from "../engine/conversations.js";
import { type TurnInput, isProtocolType } from "../protocol/inputs.js";
import { isRecord } from "../protocol/json.js";
import { validate } from "./body.js";
import { HttpError } from "./problem.js";
import * as schemas from "./schemas.js";

// Nearly every input is one of these, so they are worth compiling.
const textInput = z.compile(schemas.textInput);
const customInput = z.compile(schemas.customInput);

export interface Answer {
  status: number;
  body?: unknown;
}

export type Command = (
  conversations: Conversations,
  address: Address,
  sent: unknown,
) => Promise<Answer>;

export const submit: Command = async (conversations, address, sent) => ({
  status: 202,
  body: await conversations.submit(address, parseTurnInput(sent)),
});

export const interrupt: Command = async (conversations, address, sent) => {
  await conversations.interrupt(address, validate(schemas.interruption, sent, "interruption"));
  return { status: 202 };
};

export const respond: Command = async (conversations, address, sent) => ({
  status: 200,
  body: await conversations.respond(address, validate(schemas.response, sent, "response")),
});

export const declareTools: Command = async (conversations, address, sent) => {
  const { responderId, tools } = validate(schemas.toolsDeclaration, sent, "declaration");
  await conversations.declareTools(address, responderId, tools);
  return { status: 202 };
};

export function commandFor(type: unknown): Command {
  switch (type) {
    case "INTERRUPTION_REQUEST":
      return interrupt;
    case "CLIENT_TOOLS_DECLARATION":
      return declareTools;
    case "PERMISSION_RESPONSE":
    case "CLARIFICATION_RESPONSE":
    case "CONTINUATION_RESPONSE":
    case "CLIENT_TOOL_INVOKE_RESPONSE":
      return respond;
    default:
      return submit;
  }
}

function parseTurnInput(sent: unknown): TurnInput {
  const type = isRecord(sent) ? sent.type : undefined;
  if (type === undefined || type === "USER_TEXT_INPUT") {
    return validate(textInput, sent, "input, which needs { text } or { type, payload },");
  }
  if (type === "USER_MESSAGES_INPUT") return validate(schemas.messagesInput, sent, "input");
  if (typeof type === "string" && isProtocolType(type)) {
    throw new HttpError(
      400,
      "InvalidInput",
      `${type.slice(0, 100)} is not an input. Types in capitals belong to the protocol; ` +
        "give your own events a lower-case type.",
    );
  }
  return validate(customInput, sent, "event");
}
