/** Picks the one connection that runs each client tool call. The choice is logged, so it holds. */
import { USER_MESSAGE } from "../../protocol/contract.js";
import { type RunConfig, normalizeClientToolName } from "../../protocol/run-config.js";
import type { Branch } from "../branch.js";
import type { Watcher } from "../live/feeds.js";
import type { Input, Question } from "../log/records.js";

/** `returning` has just connected, and is reminded of the calls that were given to it before. */
export function offerClientTools(branch: Branch, returning?: Watcher): void {
  const { log, services } = branch;
  for (const question of log.ledger.questions.values()) {
    if (question.event.type !== "CLIENT_TOOL_INVOKE_REQUEST") continue;
    if (question.responderId !== undefined) {
      if (returning?.responderId === question.responderId) notify(branch, question, returning);
      continue;
    }
    const watchers = services.feeds.watchers(log.key);
    const chosen = choose(watchers, question.event.toolName, log.ledger.turn!.input);
    if (!chosen) continue;
    log.append(["assign", question.id, chosen.responderId ?? ""]);
    notify(branch, question, chosen);
  }
}

/** The tab that sent the input; else the newest that has the tool; else one that does not say. */
function choose(watchers: Watcher[], tool: string, input: Input): Watcher | undefined {
  const name = normalizeClientToolName(tool);
  const has = ({ tools }: Watcher): boolean =>
    tools?.has(name) === true || tools?.has("*") === true;
  const sender = watchers.findLast(
    ({ responderId }) => responderId !== undefined && responderId === input.responderId,
  );
  if (sender && (has(sender) || declares(input, name))) return sender;
  return watchers.findLast(has) ?? watchers.findLast(({ tools }) => tools === undefined);
}

function declares({ type, payload }: Input, name: string): boolean {
  if (type !== USER_MESSAGE) return false;
  const { clientToolInput } = (payload as { runConfig: RunConfig }).runConfig;
  const harnesses = clientToolInput?.clientToolHarnesses ?? [];
  return harnesses.some(({ tools }) =>
    tools.some((tool) => normalizeClientToolName(tool.name) === name),
  );
}

function notify({ log }: Branch, question: Question, watcher: Watcher): void {
  log.flushed().then(
    () => {
      if (log.ledger.questions.has(question.id)) watcher.notify(question.event);
    },
    // The choice was not stored, so it is made again when the branch reloads.
    () => {},
  );
}
