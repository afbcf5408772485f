import { defineAgent } from "dormer/config";

export default defineAgent({ id: "models", models: { llm: "openai/mock" } });
