import { defineAgent } from "dormer/config";

export default defineAgent({
  id: "assistant",
  version: "1.0.0",
  // Set ANTHROPIC_API_KEY, or name another model, such as "ollama/llama3.2".
  models: { llm: "anthropic/claude-sonnet-4-5" },
  cubbies: [{ alias: "memory", migrations: "./migrations", scope: "user" }],
});
