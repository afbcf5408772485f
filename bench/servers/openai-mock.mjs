// Streams Chat Completions: one token at once for the message "quick", and else the paced tokens.
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { PACED_TOKENS, emitPaced, token } from "../lib/spec.mjs";
import { HOST } from "../lib/system.mjs";

createServer(async (request, response) => {
  if (request.method !== "POST") return response.end();
  const { messages } = await json(request);
  const send = (choice, usage) => {
    const chunk = { id: "mock", choices: [{ index: 0, ...choice }], usage };
    response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  };
  const emit = (content) => send({ delta: { content } });
  const isQuick = messages.at(-1).content === "quick";

  response.writeHead(200, { "content-type": "text/event-stream" });
  if (isQuick) emit(token(0));
  else await emitPaced(emit);
  const usage = { prompt_tokens: messages.length, completion_tokens: isQuick ? 1 : PACED_TOKENS };
  send({ delta: {}, finish_reason: "stop" }, usage);
  response.end("data: [DONE]\n\n");
}).listen(Number(process.argv[2]), HOST);
