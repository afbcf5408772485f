/** The five promises, checked against what clients, the outside service and the store have seen. */
import assert from "node:assert/strict";
import { Conversation } from "../../src/client/conversation/conversation.js";
import { WORDS } from "./agent.js";
import { assertDistinct, payloads } from "./assertions.js";
import { checkMemory } from "./memory-checks.js";

const ids = (events, types, key) =>
  events
    .filter((e) => types.test(e.type))
    .map((e) => e[key])
    .sort();

export async function checkPromises(simulation) {
  assert.deepEqual(simulation.violations, []);
  checkOutsideWorld(simulation);
  const branches = await readBranches(simulation);
  for (const { clients, events, ledger, inputs } of branches) {
    const state = ledger.states.get("agent")?.data ?? { done: [], draws: [], hints: [] };
    const page = checkPages(clients, events, state);
    checkEverythingIsClosed(events, page);
    checkEffects(simulation, events, state);
    for (const input of inputs) checkInput(input, events, page, state);
  }
  await checkMemory(simulation, branches);
}

async function readBranches(simulation) {
  const { world, forks } = simulation;
  const isOn = (row) => (client) =>
    client.sessionId === row.sessionId && client.branchId === row.id;
  const branches = [];
  for (const sessionId of new Set(simulation.clients.map((client) => client.sessionId))) {
    for (const row of await world.store.listBranches(sessionId)) {
      const clients = simulation.clients.filter(isOn(row));
      const inputs = [...simulation.inputs.values()].filter(({ client }) => isOn(row)(client));
      const events = await simulation.storedEvents(clients[0]);
      const { ledger } = (await world.engine.branches.load(sessionId, row.id)).log;
      branches.push({ row, address: clients[0].address, clients, inputs, events, ledger });
    }
  }
  const made = branches.filter(({ row }) => row.details.fork);
  assert.equal(made.length, forks.length, "Once: each request makes one fork.");
  return branches;
}

function checkOutsideWorld({ fetches, toolRuns }) {
  const to = (path) => fetches.filter(({ url }) => url.endsWith(path));
  assertDistinct(
    to("/post").map(({ body }) => body),
    "the POST",
  );
  const keyed = new Set(
    to("/keyed").map(({ body, headers }) => `${body} ${headers["idempotency-key"]}`),
  );
  assertDistinct(
    [...keyed].map((text) => text.split(" ")[0]),
    "a new idempotency key for",
  );
  assertDistinct(toolRuns, "the client tool call");
}

/** Live, resumed and reloaded clients agree with each other and with the server. */
function checkPages(clients, events, state) {
  const reloaded = new Conversation("agent");
  for (const event of events) reloaded.apply(event);
  for (const { viewer } of clients) {
    assert.deepEqual(viewer.events, events, "Commit before show: a client's events differ.");
    assert.deepEqual(viewer.conversation.messages, reloaded.messages);
    assert.deepEqual(viewer.conversation.state, reloaded.state);
  }
  const { done = [], hints = [] } = reloaded.state;
  assert.deepEqual({ done, hints }, { done: state.done, hints: state.hints });
  return reloaded;
}

function checkEverythingIsClosed(events, page) {
  const same = (opened, closed, key) => {
    assertDistinct(ids(events, opened, key), key);
    assert.deepEqual(ids(events, closed, key), ids(events, opened, key), `A ${key} is left open.`);
  };
  same(/^BRANCH_RUN_STARTED/, /^BRANCH_RUN_COMPLETED/, "runtimeRunId");
  same(/^MESSAGE_STARTED/, /^MESSAGE_COMPLETED/, "messageId");
  same(/^AGENT_REQUEST_STARTED/, /^AGENT_REQUEST_(RESOLVED|EXPIRED|CANCELLED)/, "requestId");
  assert.equal(page.status, "idle");
  for (const { errorMessage } of events.filter((event) => event.errorMessage)) {
    assert.match(errorMessage, /^(as scripted|by the simulation)$/);
  }
  for (const { role, text, status } of page.messages) {
    if (role !== "assistant") continue;
    const whole = WORDS.join("");
    assert.ok(status === "complete" ? text === whole : whole.startsWith(text), `Garbled: ${text}`);
  }
}

function checkEffects({ fetches, answers }, events, state) {
  assertDistinct(state.done, "the step");
  assertDistinct(payloads(events, "posting"), "the event");
  assertDistinct(payloads(events, "reviewed"), "the review");
  assert.deepEqual(
    payloads(events, "drew").map(({ draw }) => draw),
    state.draws,
  );
  for (const label of payloads(events, "posted")) {
    assert.ok(
      fetches.some(({ body }) => body === label),
      `${label} was never sent.`,
    );
  }
  for (const { label, approved } of payloads(events, "permitted")) {
    assert.equal(approved, answers.get(label) ?? approved, `${label} got another answer.`);
  }
}

/** Every input made one turn, which did all its steps unless it failed or was stopped. */
function checkInput({ name, steps, sent, runId }, events, page, state) {
  const shown = page.messages.filter(({ text }) => text === sent.text);
  // The answer to an edit may have been lost, and an edit cannot be sent again.
  runId ??= shown[0]?.id.replace(/-u1$/, "");
  const endings = ["BRANCH_RUN_COMPLETED", "INPUT_JOINED"];
  const ending = events.find((e) => endings.includes(e.type) && e.runtimeRunId === runId);
  assert.ok(ending, `Commit before show: the run that acknowledged ${name} never ended.`);
  if (!steps) return assert.ok(state.hints.filter((hint) => hint === name).length <= 1);

  assert.deepEqual(
    shown.map(({ id }) => id),
    [`${runId}-u1`],
    `Once: the message ${name}`,
  );
  const done = state.done.filter((label) => label.startsWith(`${name}.`));
  const all = steps.map((_, index) => `${name}.${index}`);
  if (ending.errorMessage === "as scripted")
    assert.deepEqual(done, all.slice(0, steps.indexOf("fail")));
  else if (ending.cancelled || ending.errorType) assert.deepEqual(done, all.slice(0, done.length));
  else assert.deepEqual(done, all, `Turns outlive processes: ${name} lost steps.`);
}
