// Cloudflare's chat agent, whose replies are resumable by default.
import { AIChatAgent } from "@cloudflare/ai-chat";
import { routeAgentRequest } from "agents";
import { createUIMessageStream, createUIMessageStreamResponse } from "ai";
import { TOKENS_PER_TURN, token } from "../lib/spec.mjs";

export class Stream extends AIChatAgent {
  observability = undefined;
  maxPersistedMessages = 10;
  async onChatMessage() {
    const stream = createUIMessageStream({
      execute({ writer }) {
        writer.write({ type: "text-start", id: "0" });
        for (let i = 0; i < TOKENS_PER_TURN; i++)
          writer.write({ type: "text-delta", id: "0", delta: token(i) });
        writer.write({ type: "text-end", id: "0" });
      },
    });
    return createUIMessageStreamResponse({ stream });
  }
}

export default {
  fetch: async (request, env) =>
    (await routeAgentRequest(request, env)) ?? new Response(null, { status: 404 }),
};
