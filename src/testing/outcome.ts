/** Everything that a run of a scenario left behind, in a form that two runs can be compared in. */
import { isSafeToResend, isWrite } from "../effects/fetch.js";
import { AgentView } from "./agent-view.js";
import type { SentRequest } from "./fetch-stand-in.js";
import type { Harness, Tab } from "./harness.js";

/** Ids hold a log position, which a crash may shift. */
const ID = /\b[0-9a-z]{18,22}-[0-9a-z]+\b/g;

export async function outcomeOf(harness: Harness): Promise<Record<string, unknown>> {
  const views = harness.tabs.map((tab) => new AgentView(harness, tab));
  const tables = [];
  for (const tab of harness.tabs) tables.push(await tablesOf(harness, tab));
  const sandboxes = [];
  for (const tab of harness.tabs) sandboxes.push(await sandboxesOf(harness, tab));
  const outcome = {
    "turns' endings": views.map(endingsOf),
    messages: views.map((view) =>
      view.messages.map(({ role, text, status }) => ({ role, text, status })),
    ),
    "tool calls and results": views.map((view) =>
      view.messages.flatMap(({ contents }) => contents.filter((part) => "callId" in part)),
    ),
    state: views.map((view) => view.state),
    "published events": views.map((view) => view.published),
    cubbies: tables,
    sandboxes,
    schedules: views.map((view) => view.schedules),
    "open reviews": views.map((view) => view.reviews.map(({ name }) => name)),
    "outside writes": writesIn(harness.fetches),
    "client tool calls": harness.toolCalls.map((call) => [call.toolName, call.arguments]),
  };
  const json = JSON.stringify(outcome, (_, value: unknown) =>
    typeof value === "bigint" ? `${value}` : value,
  );
  return JSON.parse(json.replace(ID, "<id>")) as Record<string, unknown>;
}

function endingsOf({ events }: AgentView<unknown>): string[] {
  return events.flatMap((event) => {
    if (event.type !== "BRANCH_RUN_COMPLETED") return [];
    return event.errorMessage ?? (event.cancelled ? "cancelled" : "completed");
  });
}

async function tablesOf(harness: Harness, tab: Tab): Promise<Record<string, unknown>> {
  const view = new AgentView(harness, tab);
  const { manifest } = harness.agents.find(
    ({ bundle }) => bundle.manifest.id === tab.address.agentId,
  )!.bundle;
  const tables: Record<string, unknown> = {};
  for (const { alias } of manifest.cubbies) {
    const listing = "SELECT name FROM sqlite_schema WHERE type = 'table'";
    for (const { name } of await view.query<{ name: string }>(alias, listing)) {
      tables[`${alias}.${name}`] = await view.query(
        alias,
        `SELECT * FROM "${name.replaceAll('"', '""')}"`,
      );
    }
  }
  return tables;
}

async function sandboxesOf(harness: Harness, tab: Tab): Promise<object[]> {
  const sandboxes = [];
  for (const [name, { version }] of [...(tab.ledger?.sandboxes ?? [])]) {
    if (version === 0) continue;
    const files = await new AgentView(harness, tab).sandbox(name).list("", { recursive: true });
    sandboxes.push({ name, version, files });
  }
  return sandboxes;
}

/** A request that is safe to repeat counts once, however often it was sent. */
function writesIn(requests: SentRequest[]): string[] {
  const repeatable = new Set<string>();
  const single: string[] = [];
  for (const { method, url, headers, body } of requests) {
    if (!isWrite({ method })) continue;
    const key = headers["idempotency-key"];
    const boundary = /boundary=(.+)$/.exec(headers["content-type"] ?? "")?.[1];
    const text = `${method} ${url} ${boundary ? body.replaceAll(boundary, "") : body}`;
    if (!isSafeToResend({ method, headers: Object.entries(headers) })) single.push(text);
    else repeatable.add(key === undefined ? text : `${text} (${key})`);
  }
  return [...repeatable, ...single].sort();
}
