// What a scenario takes its figures with. Each becomes a row of the table.
import { setTimeout as sleep } from "node:timers/promises";
import { rssBytes } from "../../lib/processes.mjs";
import { percentiles } from "../../lib/system.mjs";
import { startBystander } from "./bystander.mjs";
import { figure } from "./table.mjs";

/** Some work comes after the answer, such as a checkpoint. */
const AFTERMATH_MS = 200;

async function timed(work) {
  const start = performance.now();
  const result = await work();
  return { result, ms: performance.now() - start };
}

export class Meter {
  /** By label: `{ text, gapMs }`. */
  figures = new Map();
  #server;

  constructor(server) {
    this.#server = server;
  }

  record(label, value, unit, gapMs) {
    this.figures.set(label, { text: `${figure(value)} ${unit}`.trim(), gapMs });
  }

  async once(label, work) {
    const { result, ms } = await timed(work);
    this.record(label, ms, "ms");
    return result;
  }

  /** `work` gets the number of the try. */
  async median(label, tries, work) {
    const times = [];
    for (let index = 0; index < tries; index++) times.push((await timed(() => work(index))).ms);
    this.record(label, percentiles(times).p50Ms, "ms");
  }

  /** The median of three. It leaves the server running. */
  async startUp() {
    const times = [];
    while (times.length < 3) {
      await this.#server.stop();
      times.push((await timed(() => this.#server.start())).ms);
    }
    this.record("Start-up", percentiles(times).p50Ms, "ms");
  }

  /** Times it once, with the longest gap that it makes in another user's stream. */
  async heavy(label, work) {
    const stopBystander = await startBystander(this.#server);
    const { result, ms } = await timed(work);
    await sleep(AFTERMATH_MS);
    this.record(label, ms, "ms", await stopBystander());
    return result;
  }

  /** How much the server and its children grow for each of the `count` things that `work` makes. */
  async memoryEach(label, count, work) {
    const before = rssBytes(this.#server.pids);
    const result = await work();
    this.record(label, (rssBytes(this.#server.pids) - before) / count / 1000, "KB");
    return result;
  }
}
