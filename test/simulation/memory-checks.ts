/** "Once", for cubbies, files, schedules, config and events between agents, on forks too. */
import assert from "node:assert/strict";
import { rowsOf } from "../../src/protocol/sql.js";
import { assertDistinct, payloads } from "./assertions.js";

export async function checkMemory({ world, levels }, branches) {
  const { engine } = world;
  const everywhere = branches.flatMap(({ events }) => events);
  for (const scope of ["user", "agent"]) {
    await checkCubby(engine, branches[0].address, scope, everywhere);
  }
  for (const branch of branches) {
    const { row, address, events } = branch;
    const own = events.slice(row.details.fork?.at.sequence);
    checkInheritance(branch, branches);
    await checkCubby(engine, address, "branch", events);
    await checkFiles(engine, address, events);
    checkDeliveries(own, "scheduled", "reminded", countCutShort(own, "agent"));
    checkDeliveries(own, "handed", "taken", countCutShort(own, "clerk"));
    await checkConfig(engine, address, own, levels.get(row.sessionId) ?? 0);
  }
}

function checkInheritance({ row, events }, branches) {
  const { fork } = row.details;
  if (!fork) return;
  const source = branches.find(
    (other) => other.row.sessionId === row.sessionId && other.row.id === fork.sourceId,
  );
  assert.deepEqual(events.slice(0, fork.at.sequence), source.events.slice(0, fork.at.sequence));
  const marks = events.slice(fork.at.sequence).filter(({ type }) => type === "BRANCH_FORKED");
  assert.equal(marks.length, 1, "Once: a fork begins once.");
}

/** It has every row that an agent was told of, under that id, and none that was not asked for. */
async function checkCubby({ conversations }, address, scope, events) {
  const inScope = (type) => payloads(events, type).filter((write) => write.scope === scope);
  const asked = inScope("inserting").map(({ label }) => label);
  if (asked.length === 0) return;
  const rows = rowsOf(await conversations.query(address, scope, { sql: "SELECT * FROM labels" }));
  const labels = rows.map(({ label }) => label);
  assertDistinct(labels, "the row");
  for (const label of labels) assert.ok(asked.includes(label), `The row ${label} is a stray.`);
  for (const { id, label } of inScope("inserted")) {
    assert.equal(rows.find((row) => row.id === id)?.label, label, `The row ${label} was lost.`);
  }
}

async function checkFiles({ contents }, address, events) {
  const files = await contents.list(address);
  const names = files.map(({ name }) => name);
  assertDistinct(names, "the file");
  for (const name of payloads(events, "filed")) assert.ok(names.includes(name), `${name} is lost.`);
  for (const { contentId, name } of files) {
    const bytes = await contents.read(await contents.find(address, contentId));
    assert.equal(new TextDecoder().decode(bytes), name);
  }
}

/** The turns without a message from the user that were stopped or killed, perhaps before they ran. */
function countCutShort(events, agentId) {
  const messageIds = new Set(events.map(({ messageId }) => messageId));
  return events.filter(
    (event) =>
      event.type === "BRANCH_RUN_COMPLETED" &&
      event.agentId === agentId &&
      (event.cancelled || event.errorType) &&
      !messageIds.has(`${event.runtimeRunId}-u1`),
  ).length;
}

/** What is sent on a branch arrives once, and on that branch alone. */
function checkDeliveries(events, sentType, arrivedType, cutShort) {
  const sent = payloads(events, sentType);
  const arrived = payloads(events, arrivedType);
  assertDistinct(sent, sentType);
  assertDistinct(arrived, arrivedType);
  const missing = sent.filter((label) => !arrived.includes(label));
  assert.ok(missing.length <= cutShort, `${missing} was ${sentType}, but never ${arrivedType}.`);

  const scripts = events.flatMap(({ content }) => content?.text?.split(" ")[0] ?? []);
  const stray = arrived.find((label) => !scripts.includes(label.split(".")[0]));
  assert.equal(stray, undefined, `${stray} was ${arrivedType} on a fork.`);
}

/** Levels only rise, so an agent must never see one fall, or hear of one twice. */
async function checkConfig({ configuration }, address, events, acknowledged) {
  const { level } = (await configuration.read(address)).effective;
  assert.ok(level >= acknowledged, `The config change to ${acknowledged} was lost.`);
  assertDistinct(payloads(events, "tuned"), "the config change");
  const seen = events.filter(({ type }) => /^(tuned|level)$/.test(type)).map((e) => e.payload);
  assert.deepEqual(
    seen,
    seen.toSorted((a, b) => a - b),
    "An agent saw its config go back.",
  );
}
