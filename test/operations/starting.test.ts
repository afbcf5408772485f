import { expect, it } from "vitest";
import { startServer } from "../../src/server/index.js";
import { scratchFolder, serve } from "../support/server.js";

it.each([
  ["a short secret", async () => ({ secret: "short" }), "DORMER_SECRET"],
  ["a short admin key", async () => ({ auth: { adminKey: "short" } }), "DORMER_ADMIN_KEY"],
  ["a folder with no agent", async () => ({ agents: [scratchFolder()] }), "dormer init"],
  ["a port in use", async () => ({ port: Number(new URL((await serve()).url).port) }), "in use"],
])("releases the data folder when it fails on %s", async (_fault, faulty, message) => {
  const options = { data: scratchFolder(), port: 0 };
  await expect(startServer({ ...options, ...(await faulty()) })).rejects.toThrow(message);

  const server = await startServer(options);
  expect((await fetch(`${server.url}/health`)).status).toBe(200);
  await server.close();
});
