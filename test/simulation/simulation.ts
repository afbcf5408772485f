/** The whole server under seeded chaos: crashes, failed commits, dead executors and flaky clients. */
import { fileURLToPath } from "node:url";
import { LogReader } from "../../src/engine/log/reader.js";
import { SYSTEM } from "../../src/engine/principal.js";
import { SeededRandom } from "../../src/executor/random.js";
import { standInFetch } from "../../src/testing/fetch-stand-in.js";
import { prepareSubject } from "../../src/testing/subject.js";
import { World } from "../../src/testing/world.js";
import { API, Clerk, PARALLEL_STEPS, SCOPES, STEPS, Scripted } from "./agent.js";
import { checkPromises } from "./checks.js";
import { Client } from "./client.js";

const ACTIONS = 40;
const SESSIONS = ["a", "b"];
const DAY_MS = 86_400_000;
const MIGRATIONS = fileURLToPath(new URL("migrations", import.meta.url));

export class Simulation {
  world: World;
  clients: Client[] = [];
  fetches = [];
  /** Each input that was sent, by its name, with the run id that acknowledged it. */
  inputs = new Map();
  /** The permissions whose answer was accepted, by their label. */
  answers = new Map();
  /** Each fork that was asked for, with the client that watches it. */
  forks = [];
  /** The highest level that each session's config was acknowledged to have. */
  levels = new Map();
  toolRuns = [];
  violations = [];
  isCalm = false;
  #random: SeededRandom;

  constructor(readonly seed: number) {
    this.#random = new SeededRandom(`${seed}`);
  }

  chance = (probability) => this.#random.fraction() < probability;
  upTo = (limit) => Math.floor(this.#random.fraction() * limit);
  pick = (items) => items[this.upTo(items.length)];

  async run() {
    const config = {
      fetch: { allow: [API] },
      lifecycle: { idleTimeout: this.pick([50, 60_000]) },
      cubbies: SCOPES.map((scope) => ({ alias: scope, scope, migrations: MIGRATIONS })),
      settings: [{ key: "level", type: "number", default: 0, userWritable: true }],
    };
    const faultRate = this.pick([0.02, 0.1, 0.25]);
    const fates = ["failed", "uncertain", "crashBefore", "crashAfter"];
    this.world = await World.create({
      agents: [
        await prepareSubject(Scripted, { config }),
        await prepareSubject(Clerk, { config: { id: "clerk", subscribes: ["agent:handed"] } }),
      ],
      now: Date.UTC(2030, 0, 1),
      seed: `${this.seed}`,
      fetch: standInFetch(
        (request, { wait }) => this.#serve(request, wait),
        this.fetches,
        () => this.world,
      ),
      report() {},
      fateOf: () => (!this.isCalm && this.chance(faultRate) ? this.pick(fates) : "stored"),
    });
    this.clients = SESSIONS.flatMap((id) => [1, 2].map((n) => new Client(this, id, `${id}${n}`)));
    try {
      await this.world.start();
      for (let n = 0; n < ACTIONS; n++) await this.#act(n);
      await this.#calmDown();
      await checkPromises(this);
    } finally {
      await this.world.close();
    }
  }

  /** What the store has of a branch's events. */
  async storedEvents({ sessionId, branchId }) {
    const { store } = this.world;
    const branch = await store.getBranch(sessionId, branchId);
    const events = [];
    for await (const page of (await LogReader.open(store, branch)).events(
      0,
      branch.head.sequence,
    )) {
      for (const json of page.events)
        events.push({ ...JSON.parse(json), sequenceNumber: events.length + 1 });
    }
    return events;
  }

  async #serve(request, wait) {
    if (request.url.endsWith("/post")) {
      const label = await request.text();
      const events = await this.storedEvents(this.inputs.get(label.split(".")[0]).client);
      if (!events.some(({ type, payload }) => type === "posting" && payload === label)) {
        this.violations.push(`Commit before show: ${label} was sent before its turn was stored.`);
      }
    }
    if (this.chance(0.5)) await wait(this.upTo(200));
    return new Response("42");
  }

  async #act(n) {
    const client = this.pick(this.clients);
    const { world } = this;
    const roll = this.upTo(112);
    if (roll < 24) client.send(`${client.sessionId}${n}`, this.#script());
    else if (roll < 30) client.hint(`${client.sessionId}${n}`);
    else if (roll < 35) client.resendAny();
    else if (roll < 55) client.answerAny();
    else if (roll < 59) client.stop();
    else if (roll < 65) client.disconnect();
    else if (roll < 80) client.connect();
    else if (roll < 84) void world.crash();
    else if (roll < 88) this.#killExecutor();
    else if (roll < 91) await this.#decideAny();
    else if (roll < 98) client.forkAny(`${client.sessionId}${n}`, this.#script());
    else if (roll < 103) client.configure(n + 1);
    else await world.advance(this.pick([3000, 50_000, 100_000]));

    // Often the next action comes while this one is half done.
    if (this.chance(0.5)) await world.advance(this.upTo(120));
    else for (let passes = this.upTo(8); passes > 0; passes--) await new Promise(setImmediate);
    await world.ready();
  }

  #script() {
    const step = () =>
      this.chance(0.25)
        ? `${this.pick(PARALLEL_STEPS)}+${this.pick(PARALLEL_STEPS)}`
        : this.pick(STEPS);
    return Array.from({ length: 1 + this.upTo(4) }, step);
  }

  #killExecutor() {
    const executor = this.pick(this.world.executors);
    const isStarting = this.world.engine.agents().length === 0;
    if (!isStarting) executor?.die({ name: "Killed", message: "by the simulation" });
  }

  async #decideAny() {
    const review = this.pick(await this.world.store.listReviews({ offset: 0, limit: 10 }));
    if (review)
      this.world.engine.reviews
        .decide(SYSTEM, review.requestId, { approved: true })
        .catch(() => {});
  }

  /** No more faults: everything that was begun must now come to an end. */
  async #calmDown() {
    this.isCalm = true;
    await this.world.advance(5000);
    for (const client of this.clients) client.connect();
    for (const fork of this.forks) fork.source.requestFork(fork);
    for (const input of this.inputs.values()) if (!input.isEdit) input.client.submit(input);
    // Each unanswered question or review may take a week to expire.
    await this.world.advance(1000 * DAY_MS);
  }
}

export async function simulate(first, count) {
  for (let seed = first; seed < first + count; seed++) {
    await new Simulation(seed).run().catch((cause) => {
      throw new Error(`${cause.message}\nRepeat it with: SEEDS=${seed} npm run simulate`, {
        cause,
      });
    });
  }
}
