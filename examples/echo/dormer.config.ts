import { defineAgent } from "dormer/config";

export default defineAgent({
  id: "echo",
  version: "1.0.0",
  entry: "./agent.ts",
  cubbies: [{ alias: "history", migrations: "./migrations/history" }],
  settings: [{ key: "prefix", type: "string", default: "You said:" }],
  publishes: ["echoed"],
  lifecycle: { idleTimeout: "30s" },
});
