import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { finished } from "node:stream/promises";
import { cpuMeter } from "../../lib/processes.mjs";
import { inParallel } from "../lib/chats.mjs";

export const title = "CPU time for a request without credentials, of";
export const sizes = [200, 2000];

export async function run({ server, meter, size }) {
  const token = await server.tokenFor("user");
  const forged = token.slice(0, token.lastIndexOf(".") + 1) + "A".repeat(43);
  const requests = {
    "To compare: a user's list of sessions": ["/sessions", 200, await server.tokenFor("other")],
    "No token": ["/sessions", 401],
    "A forged token": ["/sessions", 401, forged],
    "A forged link to a file": ["/content/AAAA.AAAA", 403],
    "`/health`": ["/health", 200],
    "`/openapi.json`": ["/openapi.json", 200],
    "The console's script": ["/console/main.js", 200],
  };
  const cpu = cpuMeter(() => [server.pid]);
  for (const [label, [path, status, bearer]] of Object.entries(requests)) {
    const headers = bearer ? { authorization: `Bearer ${bearer}` } : {};
    const before = cpu.readMs();
    await inParallel(size, 10, async () => {
      const [response] = await once(http.get(server.url + path, { headers }), "response");
      assert.equal(response.statusCode, status);
      await finished(response.resume());
    });
    meter.record(label, (cpu.readMs() - before) / size, "ms");
  }
  cpu.stop();
}
