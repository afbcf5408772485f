import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, it } from "vitest";
import { testAgent } from "../../src/testing/index.js";
import { replying } from "./support.js";

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");

const Busy = replying(async (ctx) => {
  let text = await (await fetch("https://example.com/")).text();
  for await (const chunk of ctx.models.llm.stream({ prompt: "Go on." })) {
    if (chunk.type === "text") text += chunk.text;
  }
  return text;
});

async function runAndClose() {
  const agent = await testAgent(Busy, {
    fetch: () => new Response("Fetched. "),
    models: { llm: [{ error: { status: 429 } }, "Streamed."] },
  });
  const { text } = await agent.send("go");
  expect(text).toBe("Fetched. Streamed.");
  const engine = new WeakRef(agent.harness.world.engine);
  await agent.close();
  return engine;
}

it("keeps nothing of a closed engine that fetched, and retried a model's stream", async () => {
  // Node loads its fetch classes on first use, and that load keeps the first caller's context.
  await runAndClose();
  const engine = await runAndClose();
  await expect
    .poll(() => {
      collectGarbage();
      return engine.deref() === undefined;
    })
    .toBe(true);
});
