import { defineAgent } from "dormer/config";

export default defineAgent({
  id: "soak",
  cubbies: [{ alias: "notes", migrations: "./migrations" }],
  lifecycle: { idleTimeout: "10s" },
});
