/** Logs the effects that have no result: messages, events and state changes. */
import type { Output } from "../../protocol/effects.js";
import type { JsonObject, PatchOperation } from "../../protocol/json.js";
import { pointerTo, topLevelKey } from "../../protocol/patch.js";
import type { Instance } from "../agents/instance.js";
import type { BranchLog } from "../log/branch-log.js";
import type { AgentState } from "../log/ledger.js";
import { announce } from "./publishing.js";
import { requireRoomForPatch, requireRoomForState } from "./state-limit.js";

/** Throws if the output cannot be logged, which is the end of the instance. */
export function logOutput(instance: Instance, output: Output): void {
  const { log, transcript, files, services } = instance.branch;
  switch (output.kind) {
    case "message.start":
      if (log.ledger.openMessages.has(output.messageId)) {
        throw new Error(`The message "${output.messageId}" is already open.`);
      }
      transcript.openMessage(output.messageId, output.role, services.clock.now());
      transcript.startText(output.messageId, output.role);
      break;
    case "message.text":
      requireOpen(log, output.messageId);
      return log.appendText("TEXT_DELTA", output.messageId, output.text);
    case "message.attach":
      requireOpen(log, output.messageId);
      transcript.attach(output.messageId, files.require(output.contentId));
      break;
    case "message.end":
      requireOpen(log, output.messageId);
      transcript.endMessage(output.messageId, output.stopped ? "stopped" : undefined);
      break;
    case "emit":
    case "publish":
      announce(instance, output);
      break;
    case "tool.result":
      transcript.endToolCall(output.callId, output);
      break;
    case "model.close":
      return instance.branch.calls.responses.models.close(output.stream);
    case "state.open":
      return openState(instance, output);
    case "state.patch":
      return patchState(instance, output.patch);
    case "listen":
      return instance.listen(output.types);
    case "close":
      return instance.retire(output.failed ? "failed" : "closed_by_agent");
  }
  log.flush();
}

export function sharedPart({ data, shared }: AgentState): JsonObject {
  const present = shared.filter((key) => Object.hasOwn(data, key));
  return Object.fromEntries(present.map((key) => [key, data[key]!]));
}

function requireOpen(log: BranchLog, messageId: string): void {
  if (log.ledger.openMessages.get(messageId)?.text !== undefined) return;
  throw new Error(`The message "${messageId}" is not open. A message ends with its turn.`);
}

function openState(
  { branch: { log }, agentId, deployment }: Instance,
  { version, shared, data }: Extract<Output, { kind: "state.open" }>,
): void {
  const before = log.ledger.states.get(agentId);
  if (before?.bundle === deployment.hash && !data) return;
  if (data) requireRoomForState(before?.data, data, deployment.manifest.limits.stateBytes);
  const header = { version, shared, bundle: deployment.hash };
  log.append(data ? ["state", agentId, header, data] : ["state", agentId, header]);

  const wasShown = before ? sharedPart(before) : {};
  const shown = sharedPart(log.ledger.states.get(agentId)!);
  const patch: PatchOperation[] = [];
  for (const key of Object.keys(wasShown)) {
    if (!Object.hasOwn(shown, key)) patch.push({ op: "remove", path: pointerTo(key) });
  }
  for (const [key, value] of Object.entries(shown)) {
    const isUnchanged = JSON.stringify(wasShown[key]) === JSON.stringify(value);
    if (!isUnchanged) patch.push({ op: "add", path: pointerTo(key), value });
  }
  if (patch.length > 0) log.append({ type: "STATE_DELTA", agentId, patch });
}

function patchState(
  { branch: { log }, agentId, deployment }: Instance,
  patch: PatchOperation[],
): void {
  const state = log.ledger.states.get(agentId);
  if (!state) throw new Error("state.patch came before state.open.");
  requireRoomForPatch(state.data, patch, deployment.manifest.limits.stateBytes);
  const shown =
    state.shared.length > 0
      ? patch.filter(({ path }) => state.shared.includes(topLevelKey(path)))
      : [];
  try {
    if (shown.length === 0) return log.append(["patch", agentId, patch]);
    if (shown.length === patch.length) {
      log.append(["patch", agentId]);
      log.append({ type: "STATE_DELTA", agentId, patch });
    } else {
      // Copied now: applying the patch lets its later operations change the values of earlier ones.
      const isReused = shown.some(hasContainer);
      const shownNow = isReused ? (JSON.parse(JSON.stringify(shown)) as PatchOperation[]) : shown;
      log.append(["patch", agentId, patch]);
      log.append({ type: "STATE_DELTA", agentId, patch: shownNow });
    }
  } catch (error) {
    // Part of it may have been applied.
    logWholeState(log, agentId, state);
    throw error;
  }
  log.flush();
}

function logWholeState(log: BranchLog, agentId: string, state: AgentState): void {
  const { data, ...header } = state;
  log.append(["state", agentId, header, data]);
  const patch = Object.entries(sharedPart(state)).map(([key, value]) => ({
    op: "add" as const,
    path: pointerTo(key),
    value,
  }));
  log.append({ type: "STATE_DELTA", agentId, patch });
}

function hasContainer(operation: PatchOperation): boolean {
  return "value" in operation && typeof operation.value === "object";
}
