/** The ways of writing an agent with decorators, and its config. */
import { BaseAgent, OnClose, OnEvent, OnStart } from "dormer";
import type { Context, Event, KnownEventTypes, OnCloseReason } from "dormer";
import { defineAgent, type AgentConfig } from "dormer/config";

interface Order {
  dish: string;
}

declare module "dormer" {
  interface KnownEventTypes {
    order_cancelled: { reason: string };
  }
}

export default class Kitchen {
  @OnStart
  async open() {
    console.info("The kitchen is open.");
  }

  @OnEvent("order")
  async cook({ id, type, ts, from, payload }: Event<Order>, ctx: Context) {
    await fetch(`https://stock.example.com/${encodeURIComponent(payload.dish)}`);
    await ctx.publish("cooking", { id, type, ts, from, oven: ctx.settings.oven });
  }

  @OnEvent("order_cancelled")
  async giveUp(event: Event<KnownEventTypes["order_cancelled"]>, ctx: Context) {
    console.warn(event.payload.reason);
    await ctx.close();
  }

  @OnClose
  async tidy(_ctx: Context, reason: OnCloseReason) {
    console.info("Closed.", { reason });
  }
}

export class Bar extends BaseAgent {
  @OnStart()
  open(_ctx: Context) {}

  @OnClose()
  tidy() {}
}

export const reasons: OnCloseReason[] = ["closed_by_agent", "failed", "idle_timeout", "revoked"];

export const config = defineAgent({
  id: "kitchen",
  version: "2.1.0",
  entry: "./kitchen.ts",
  settings: [{ key: "oven", type: "number", required: true, default: 180 }],
  fetch: { allow: ["https://stock.example.com"] },
  publishes: ["cooking"],
  lifecycle: { idleTimeout: "10m" },
});

export const literalId: "kitchen" = config.id;
export const widened: AgentConfig = config;

// @ts-expect-error A duration needs its unit.
defineAgent({ lifecycle: { idleTimeout: "10" } });
