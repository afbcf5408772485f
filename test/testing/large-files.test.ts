import { expect, it } from "vitest";
import { replying, start } from "./support.js";

it("waits for a turn that reads a file of many parts", async () => {
  const agent = await start(
    replying(async (ctx, { attachments }) => `${(await ctx.files.read(attachments[0])).length}`),
  );
  const attachments = [{ name: "large", data: new Uint8Array(10_000_000) }];
  expect((await agent.send("Read it", { attachments })).text).toBe("10000000");
});
