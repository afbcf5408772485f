import { defineAgent } from "dormer/config";

export default defineAgent({
  id: "sql",
  cubbies: [{ alias: "notes", migrations: "./migrations" }],
});
