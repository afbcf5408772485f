import { defineAgent } from "dormer/config";

export default defineAgent({
  id: "my-agent",
  // The origins that the agent's fetch() may reach, such as "https://api.example.com".
  fetch: { allow: [] },
});
