import { defineAgent } from "dormer/config";

export default defineAgent({
  id: "wide",
  cubbies: [
    { alias: "data", migrations: "./migrations" },
    { alias: "shared", scope: "user", migrations: "./migrations" },
  ],
  limits: { queryTimeoutMs: 60_000 },
});
