import { expect, it } from "vitest";
import { z } from "zod";
import { toManifest } from "../../src/build/manifest.js";
import { generateTypes } from "../../src/build/typegen/generate.js";
import { typeErrors } from "../docs/type-check.js";

const Tree = z.object({
  name: z.string(),
  get children() {
    return z.array(Tree);
  },
});

const CONFIG = {
  id: "agent",
  cubbies: [{ alias: "order-book" }],
  models: { fast: "openai/gpt-4o" },
  settings: [
    { key: "apiKey", type: "secret", required: true, description: "Ends */ a comment\nearly" },
    { key: "retries", type: "number", default: 3 },
    { key: "dry run", type: "boolean" },
  ],
  events: {
    "order.placed": { schema: z.object({ id: z.int(), note: z.string().optional() }) },
    tree: { schema: Tree },
    shapes: {
      schema: z.object({
        kind: z.enum(["a", 'b"']),
        either: z.union([z.literal(1), z.array(z.string().nullable())]),
        pair: z.tuple([z.string(), z.boolean()]),
        counts: z.record(z.string(), z.number()),
      }),
    },
    plain: { schema: { type: ["string", "null"] } },
    open: { from: "operator" },
    schedule: { schema: { type: "object" } },
  },
};

const IMPORTS = `/// <reference path="./dormer-env.d.ts" />
  import { OnEvent, type Context, type Event, type KnownEventTypes } from "dormer";
  type Same<A, B> = [A, B] extends [B, A] ? true : false;
  declare function same<A, B>(proof: Same<A, B>): void;`;

it("types events, cubbies, models and settings as the config declares them", () => {
  const source = `${IMPORTS}
    interface Tree { name: string; children: Tree[] }
    same<KnownEventTypes["tree"], Tree>(true);
    same<KnownEventTypes["plain"], string | null>(true);
    same<KnownEventTypes["shapes"], {
      kind: "a" | 'b"'; either: 1 | (string | null)[]; pair: [string, boolean]; counts: Record<string, number>;
    }>(true);
    same<Context["settings"], { apiKey: string; retries: number; "dry run"?: boolean }>(true);

    export class Agent {
      @OnEvent("order.placed")
      async placed(event: Event<{ id: number; note?: string }>, ctx: Context<{ count: number }>) {
        await ctx.cubby("order-book").exec("DELETE FROM orders");
        await ctx.models.fast.infer({ prompt: "Hi" });
        await ctx.publish("order.placed", event.payload);
        await ctx.emit("open"), ctx.emit("undeclared", 1), ctx.emit(event.type, 1);
        // @ts-expect-error
        ctx.cubby("orders");
        // @ts-expect-error
        ctx.models.llm;
        // @ts-expect-error
        ctx.settings.other;
        // @ts-expect-error
        await ctx.publish("order.placed", { id: "1" });
        // @ts-expect-error
        await ctx.emit("order.placed");
      }
      // @ts-expect-error
      @OnEvent("plain")
      wrong(event: Event<number>) {}
      @OnEvent("open")
      open(event: Event<number>) {}
      @OnEvent("tree")
      withoutArguments() {}
    }`;
  const types = generateTypes(toManifest(CONFIG, "config", ".").manifest);
  expect(typeErrors({ "dormer-env.d.ts": types, "agent.ts": source })).toEqual([]);
});

it("leaves loosely typed what the config does not declare", () => {
  const source = `${IMPORTS}
    same<Context["settings"]["any"], unknown>(true);
    // Not only an index signature, which noUncheckedIndexedAccess would make optional.
    same<{} extends Context["models"] ? "optional" : "present", "present">(true);
    export async function use(ctx: Context, name: string) {
      await ctx.models.llm.infer({ prompt: "Hi" }), ctx.models[name], ctx.cubby(name);
      await ctx.publish("review", 1);
    }`;
  const types = generateTypes(toManifest({ id: "agent" }, "config", ".").manifest);
  expect(typeErrors({ "dormer-env.d.ts": types, "agent.ts": source })).toEqual([]);
});
