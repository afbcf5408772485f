/** The shapes in which inputs reach an agent. */
import type { Caller } from "../protocol/contract.js";
import type { Attachment } from "../protocol/resources.js";
import type { RunConfig } from "../protocol/run-config.js";
import type { UntypedState } from "./context.js";

/** What the user wrote. */
export interface AgentInput {
  text: string;
  attachments: Attachment[];
  /** The client's wishes, less the parts that `runConfig.allow` must name. Do not trust them. */
  runConfig: RunConfig;
}

/** The decision on a `requestReview`. */
export interface ReviewInput {
  requestId: string;
  role: string;
  name: string;
  arguments?: Record<string, unknown>;
  approved: boolean;
  reason?: string;
  /** Nobody decided in time. */
  expired: boolean;
}

export interface ScheduleInput<Payload = unknown> {
  key: string;
  payload: Payload;
}

export interface BuiltInEventTypes {
  user_message: AgentInput;
  review: ReviewInput;
  schedule: ScheduleInput;
  steer: { text: string };
}

/** Event types and their payloads. `dormer typegen` adds those of `dormer.config.ts`. */
// eslint-disable-next-line @typescript-eslint/no-empty-object-type
export interface KnownEventTypes extends BuiltInEventTypes {}

/** What an `@OnEvent` method receives. */
export interface Event<Payload = unknown> {
  id: string;
  type: string;
  /** When the server accepted it, in milliseconds since 1970. */
  ts: number;
  /** Set by the server. `ctx.caller` says more. */
  from: Caller["kind"];
  payload: Payload;
}

/** What `ctx.events()` yields. User text has the type `user_message`. */
export interface InboundEvent {
  id: string;
  type: string;
  timestamp: number;
  source: Caller["kind"];
  data: UntypedState;
}
