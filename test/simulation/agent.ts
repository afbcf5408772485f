import { BaseAgent, DeltaState, OnEvent, OutcomeUnknownError } from "../../src/sdk/index.js";

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const API = "https://service.example";
export const SCOPES = ["branch", "user", "agent"];
export const WORDS = ["one ", "two ", "three"];

class Diary extends DeltaState<{ done: string[]; draws: number[]; hints: string[] }> {
  static shared = ["done", "hints"];
  defaults() {
    return { done: [], draws: [], hints: [] };
  }
}

async function insert(ctx, scope, label) {
  await ctx.emit("inserting", { scope, label });
  const sql = "INSERT INTO labels (label) VALUES (?)";
  const { lastInsertRowid: id } = await ctx.cubby(scope).exec(sql, [label]);
  await ctx.emit("inserted", { scope, label, id });
}

/** A second agent, which takes what the first one publishes. */
export class Clerk {
  @OnEvent("handed")
  async take({ payload }, ctx) {
    await ctx.emit("taken", payload);
  }
}

/** Each text is `name step step…`. Every finished step is noted in the state as `name.index`. */
export class Scripted extends BaseAgent {
  static State = Diary;

  async onInit() {
    this.on("hint", (ctx, { name }) => ctx.state.hints.push(name));
    await fetch(`${API}/settings`);
  }

  async onMessage(ctx, { text }) {
    const [name, ...steps] = text.split(" ");
    for (const [index, step] of steps.entries()) {
      const label = `${name}.${index}`;
      await Promise.all(step.split("+").map((part, n) => this[part](ctx, `${label}.${n}`)));
      ctx.state.done.push(label);
    }
  }

  @OnEvent("review")
  async reviewed({ payload }, ctx) {
    await ctx.emit("reviewed", payload.name);
  }

  @OnEvent("schedule")
  async reminded({ payload }, ctx) {
    await ctx.emit("reminded", payload.key);
  }

  async onConfigChange(ctx, { level }) {
    await ctx.emit("tuned", level);
  }

  async branch(ctx, label) {
    await insert(ctx, "branch", label);
  }

  async user(ctx, label) {
    await insert(ctx, "user", label);
  }

  async agent(ctx, label) {
    await insert(ctx, "agent", label);
  }

  async file(ctx, label) {
    const file = await ctx.files.write(label, label);
    await ctx.emit("filed", new TextDecoder().decode(await ctx.files.read(file)));
  }

  async remind(ctx, label) {
    await ctx.schedule(label, { in: Math.floor(Math.random() * 100_000) });
    await ctx.emit("scheduled", label);
  }

  async hand(ctx, label) {
    await ctx.publish("handed", label);
  }

  async level(ctx) {
    await ctx.emit("level", ctx.getConfig("level"));
  }

  async stream(ctx) {
    const message = await ctx.sendMessage();
    for (const word of WORDS) {
      await sleep(5 + Math.random() * 30);
      await message.streamToken(word);
    }
    await message.streamToken("", { final: true });
  }

  async draw(ctx, label) {
    const draw = Math.random() + Date.now();
    ctx.state.draws.push(draw);
    await ctx.emit("drew", { label, draw });
  }

  async post(ctx, label) {
    await ctx.emit("posting", label);
    try {
      await (await fetch(`${API}/post`, { method: "POST", body: label })).text();
      await ctx.emit("posted", label);
    } catch (error) {
      if (!(error instanceof OutcomeUnknownError)) throw error;
    }
  }

  async keyed(_ctx, label) {
    const headers = { "Idempotency-Key": crypto.randomUUID() };
    await fetch(`${API}/keyed`, { method: "POST", headers, body: label });
  }

  async cached(ctx) {
    this.price ??= await (await fetch(`${API}/price`)).text();
    await ctx.emit("price", this.price);
  }

  async permit(ctx, label) {
    const { approved } = await ctx.requestPermission({ name: label });
    await ctx.emit("permitted", { label, approved });
  }

  async race(ctx, label) {
    const timer = sleep(45_000).then(() => "timer");
    const winner = await Promise.race([ctx.ask(label).catch(() => "cancelled"), timer]);
    await ctx.emit("raced", { label, winner });
  }

  async tool(ctx, label) {
    await ctx.callClientTool("look", { label }).catch((error) => {
      if (error.name !== "RequestExpiredError") throw error;
    });
  }

  async review(ctx, label) {
    await ctx.requestReview({ role: "staff", name: label });
  }

  async recall(ctx) {
    await ctx.emit("recalled", (await ctx.history({ limit: 3 })).length);
  }

  async nap() {
    await sleep(90_000);
  }

  async fail() {
    throw new Error("as scripted");
  }
}

/** These can share a step. A cache miss beside other work would change the order of outputs. */
export const PARALLEL_STEPS = [
  ...["stream", "draw", "post", "keyed", "permit", "tool", "recall"],
  ...[...SCOPES, "file", "remind", "hand"],
];
export const STEPS = [...PARALLEL_STEPS, "cached", "race", "review", "level", "nap", "fail"];
