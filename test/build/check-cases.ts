/** Sources that the build and the lint plugin must judge alike. Each fault's line ends in `// !`. */

export const CONFIG = `export default {
  id: "agent",
  cubbies: [{ alias: "history" }],
  models: { llm: "openai/gpt-4o" },
  publishes: ["ack"],
};`;

const IMPORTS = `import { BaseAgent, OnClose, OnEvent, OnStart, tool, type Context } from "dormer";\n`;

export function faultyLines(source) {
  return source.split("\n").flatMap((line, index) => (line.endsWith("// !") ? [index + 1] : []));
}

/** By rule: what each of its messages says, and a source with all the ways to break it. */
export const FAULTY = {
  "no-node-imports": [
    /is part of Node.*Use (fetch|ctx\.files|the global crypto|the global URL|EventTarget)/,
    `import { request } from "node:https"; // !
    import "fs/promises"; // !
    export { randomUUID } from "crypto"; // !
    export const later = () => import("node:url"); // !
    export const old = () => require("node:events"); // !
    request("https://example.com");`,
  ],
  "literal-event-type": [
    /must be a string literal/,
    `import { OnEvent as On } from "dormer";
    import * as sdk from "dormer";
    const PING = "ping";
    export class Agent {
      @On(PING) a() {} // !
      @On(\`a.\${PING}\`) b() {} // !
      @sdk.OnEvent("a" + "b") c() {} // !
      @On() d() {} // !
    }`,
  ],
  "no-duplicate-handlers": [
    /"ping" is already handled by first/,
    `${IMPORTS} export class Agent {
      @OnEvent("ping") first() {}
      @OnEvent("ping") second() {} // !
      @OnEvent("pong") @OnEvent(\`ping\`) third() {} // !
    }`,
  ],
  "declared-cubbies": [
    /The cubby "notes" is not declared.*one of: history/,
    `${IMPORTS} export class Agent extends BaseAgent {
      onInit(c) {
        c.cubby("notes"); // !
        this.on("steer", (inner) => inner.cubby("notes")); // !
      }
      @OnEvent("a") a(event, { cubby }) { cubby("notes"); } // !
      @OnClose() b(ctx) { [1].map(() => ctx!.cubby("notes" as const)); } // !
    }
    export const helper = (it: Context<{}>) => it?.cubby("notes"); // !
    export const save = tool({ execute: (args, ctx) => ctx.cubby("notes") }); // !`,
  ],
  "declared-models": [
    /The model "fast" is not declared.*one of: llm/,
    `${IMPORTS} export class Agent {
      @OnStart async start(ctx) {
        await ctx.models.fast.infer({}); // !
        ctx.models["fast"]; // !
        const { models } = ctx;
        models.fast; // !
        const { llm, fast } = ctx.models; // !
        await ctx.reply({ model: "fast" }); // !
      }
    }`,
  ],
  "declared-publishes": [
    /The event type "done" is not declared. Add it to publishes/,
    `${IMPORTS} export class Agent {
      @OnEvent("a") async a(event, ctx) {
        await ctx.publish("done", {}); // !
      }
    }`,
  ],
  "no-model-calls": [
    /_modelCalls is set by Dormer/,
    `export function handle(result, _modelCalls) {
      result._modelCalls = []; // !
      result["_modelCalls"] ??= []; // !
      return { ...result, _modelCalls }; // !
    }`,
  ],
};

export const SOUND = {
  "declared names, and names that are worked out": `${IMPORTS} export class Agent {
    @OnEvent("a") @OnEvent(\`b\`) async a(event, ctx: Context) {
      ctx.cubby("history"), ctx.cubby(event.payload.alias), ctx.models[event.type];
      await ctx.models.llm.infer({ model: "other" });
      await ctx.reply({ model: "llm", tools: { model: "other" } });
      await ctx.publish("ack"), ctx.emit("anything");
    }
  }`,
  "other things with the same methods": `${IMPORTS} import type { Context as Koa } from "koa";
    export class Agent extends BaseAgent {
      @OnEvent("a") a(event, ctx) {
        event.publish("x"), ctx.state.bus.publish("x"), ctx.state.models.x, this.cubby("x");
        [].forEach((ctx) => ctx.publish("x"));
        for (const ctx of []) ctx.cubby("x");
        { const { ctx } = event.payload; ctx.models.x; }
        try {} catch (ctx) { ctx.cubby("x"); }
        event.payload.on("x", (ctx) => ctx.publish("x"));
      }
      helper(ctx) { ctx.publish("x"); }
    }
    export class Socket { onMessage(ctx) { ctx.publish("x"); } }
    export const route = (ctx: Koa) => ctx.publish("x");`,
  "another library's OnEvent": `const OnEvent = (type) => (method) => {};
    export class Listener { @OnEvent(Symbol()) a() {} @OnEvent("x") b() {} @OnEvent("x") c() {} }`,
  "a subclass that binds a type again, and two start hooks": `${IMPORTS}
    class Base { @OnEvent("a") a() {} @OnStart b() {} @OnStart c() {} }
    export class Agent extends Base { @OnEvent("a") a() {} }`,
  "types from Node, and an import that may fail": `import type { Server } from "node:http";
    import { Readable } from "node:stream";
    export type { Stats } from "node:fs";
    export function read(stream: Readable, server: Server) {
      try { return require("fs"); } catch { return "node:fs"; }
    }`,
  "reading _modelCalls": `export const count = ({ _modelCalls }, b) => _modelCalls + b._modelCalls;`,
};
