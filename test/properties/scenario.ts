/** One seeded life of a session, played against the in-process server and against the model. */
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { SeededRandom } from "../../src/executor/random.js";
import { rowsOf } from "../../src/protocol/sql.js";
import { World } from "../../src/testing/world.js";
import { messagesOf } from "../support/wire.js";
import { BranchModel } from "./model.js";

const ACTIONS = 30;
/** Longer than a failed commit is left alone, and than an idle branch stays in memory. */
const PAUSE_MS = 3000;
const SESSION = {
  principal: { caller: { kind: "user", id: "user", claims: {} }, isOperator: false },
  agentId: "agent",
  sessionId: "s",
};
const at = (branchId) => ({ ...SESSION, branchId });

export class Scenario {
  /** How often the cases that matter came up. */
  readonly seen = { checkpoints: 0, forksOfForks: 0, deletes: 0, faults: 0, cacheRemovals: 0 };
  readonly #shared = { rows: [] };
  readonly #models = new Map([["main", new BranchModel(this.#shared)]]);
  readonly #random: SeededRandom;
  #world: World;
  #count = 0;
  #faultRate = 0;

  constructor(readonly seed: number) {
    this.#random = new SeededRandom(`${seed}`);
  }

  #upTo = (limit) => Math.floor(this.#random.fraction() * limit);
  #pick = (items) => items[this.#upTo(items.length)];

  async run(agent) {
    const world = (this.#world = await World.create({
      agents: [agent],
      now: Date.UTC(2030, 0, 1),
      seed: `${this.seed}`,
      fetch: () => assert.fail("The agent makes no requests."),
      report() {},
      fateOf: (appends) => this.#fateOf(appends),
    }));
    try {
      await world.start();
      await this.#turn("main");
      for (let n = 0; n < ACTIONS; n++) await this.#act(this.#pick([...this.#models.keys()]));
      for (const id of this.#models.keys()) await this.#check(id);
      await world.crash();
      await this.#removeCaches();
      for (const id of this.#models.keys()) await this.#check(id);
    } finally {
      await world.close();
    }
  }

  #fateOf(appends) {
    this.seen.checkpoints += appends.filter(({ checkpoints }) => checkpoints).length;
    if (this.#random.fraction() >= this.#faultRate) return "stored";
    this.seen.faults++;
    return this.#pick(["failed", "uncertain", "crashBefore", "crashAfter"]);
  }

  async #act(id) {
    const roll = this.#upTo(100);
    if (roll < 50) await this.#turn(id);
    else if (roll < 74) await this.#fork(id);
    else if (roll < 80) await this.#delete(id);
    else if (roll < 86) await this.#world.crash();
    else if (roll < 92) await this.#removeCaches();
    else await this.#check(id);
  }

  #script() {
    const step = () => ({
      kind: this.#pick([
        "insert",
        "insert",
        "insert",
        "update",
        "remove",
        "conflict",
        "set",
        "say",
        "say",
      ]),
      alias: this.#pick(["left", "left", "right", "shared"]),
      id: this.#upTo(1000) * 1000 + ++this.#count,
      key: this.#pick(["a", "b", "c"]),
      word: `w${this.#count}`,
      repeats: this.#pick([1, 1, 1, 20, 20, 2000]),
    });
    const steps = Array.from({ length: 1 + this.#upTo(6) }, step);
    const special = this.#upTo(12);
    if (special === 0) Object.assign(this.#pick(steps), { kind: "fail" });
    if (special === 1) Object.assign(this.#pick(steps), { kind: "insert", repeats: 200_000 });
    return JSON.stringify(steps);
  }

  async #turn(id) {
    const input = { type: "USER_TEXT_INPUT", text: this.#script(), inputId: `${++this.#count}` };
    await this.#persist(({ conversations }) => conversations.submit(at(id), { ...input }));
    this.#models.get(id).turn(input.text);
  }

  async #fork(id) {
    const source = this.#models.get(id);
    if (source.messages.length === 0) return;
    const index = this.#upTo(source.messages.length);
    const messageId = (await this.#messages(id))[index].id;
    const how = this.#pick(["after", "after", "before", "edit", "regenerate"]);
    const model = how === "after" ? source.forkAfter(index) : source.forkBefore(index);
    const request = { newBranchId: `f${++this.#count}` };
    request[how === "after" ? "fromMessageId" : "beforeMessageId"] = messageId;
    if (how === "edit") request.resend = { text: this.#script() };
    if (how === "regenerate") request.resend = {};
    // A repeated turn would insert the same id again in the shared cubby, which does not rewind.
    const text = request.resend && (request.resend.text ?? source.messages[index].turnText);
    if (how === "regenerate" && text.includes('"shared"')) return;

    await this.#persist(({ branching }) =>
      branching.fork(at(id), request).catch((error) => {
        if (error.code !== "BranchExists") throw error;
      }),
    );
    if (text) model.turn(text);
    this.#models.set(request.newBranchId, model);
    if (id !== "main") this.seen.forksOfForks++;
  }

  async #delete(id) {
    if (id === "main") return;
    const { branching } = this.#world.engine;
    const branches = await branching.list(SESSION);
    await this.#finish(branching.delete(at(id), true));
    for (const branch of branches) {
      if ([branch.id, ...Object.values(branch.ancestors ?? {})].includes(id))
        this.#models.delete(branch.id);
    }
    const left = (await branching.list(SESSION)).map((branch) => branch.id);
    assert.deepEqual(left, [...this.#models.keys()]);
    this.seen.deletes++;
  }

  /** With the files closed, or from under the host that has them open. */
  async #removeCaches() {
    const world = this.#world;
    if (this.#upTo(2) === 0) await this.#finish(world.engine.services.cubbies.close());
    if (world.cacheFolder) rmSync(world.cacheFolder, { recursive: true, force: true });
    this.seen.cacheRemovals++;
  }

  async #check(id) {
    const { messages, memory } = this.#models.get(id);
    const texts = (list) => list.map(({ text }) => text);
    assert.deepEqual(texts(await this.#messages(id)), texts(messages));
    const { ledger } = (await this.#world.engine.branches.load("s", id)).log;
    assert.deepEqual(ledger.states.get("agent")?.data ?? {}, memory.state);

    for (const [alias, rows] of Object.entries({ ...memory.tables, shared: this.#shared.rows })) {
      const { conversations } = this.#world.engine;
      const query = async (sql) => rowsOf(await conversations.query(at(id), alias, { sql }));
      const plain = async (sql) => (await query(sql)).map((row) => ({ ...row }));
      assert.deepEqual(await plain("SELECT * FROM items ORDER BY id"), rows);
      assert.deepEqual(
        await plain("SELECT rowid AS id FROM words WHERE words MATCH 'w*' ORDER BY 1"),
        rows.map((row) => ({ id: row.id })),
      );
      assert.deepEqual(await plain("PRAGMA integrity_check"), [{ integrity_check: "ok" }]);
    }
  }

  async #messages(id) {
    const events = [];
    for await (const page of await this.#world.engine.conversations.events(at(id), {})) {
      events.push(...page.events.map((json) => JSON.parse(json)));
    }
    return messagesOf(events);
  }

  /** Asks until the server has accepted, while commits fail, and lets the work come to its end. */
  async #persist(ask) {
    const world = this.#world;
    this.#faultRate = this.#pick([0, 0, 0.3]);
    let isAccepted = false;
    while (!isAccepted) {
      await world.ready();
      const asking = ask(world.engine).then(
        () => (isAccepted = true),
        (error) => assert.match(error.message, /crashed|Send (it|this) again/),
      );
      await Promise.all([asking, world.advance(PAUSE_MS)]);
    }
    this.#faultRate = 0;
    await world.advance(PAUSE_MS);
  }

  async #finish(work) {
    await Promise.all([work, this.#world.settle()]);
  }
}
