import { readFileSync, statSync } from "node:fs";
import path from "node:path";
import { describe, expect, it } from "vitest";
import { storedBytes } from "../support/stores.js";
import { until } from "../support/wire.js";
import { ADMIN_KEY, callerAgent, payloadOf, refusalOf, serveSecured } from "./support.js";

describe("an operator key", () => {
  it("works after a restart, though neither the data folder nor the list has it", async () => {
    const server = await serveSecured();
    const key = await server.key("full");
    await server.restart();
    expect((await key.call("GET", "/keys")).body).toEqual([
      { id: key.id, name: "full", scope: "full", createdAt: expect.any(String) },
    ]);
    const stored = (await storedBytes(server.data)).join();
    expect(stored).toContain(key.id);
    expect(stored).not.toContain(key.credential.slice(-20));
    expect(stored).not.toContain(ADMIN_KEY);
  });

  it("stops working for good when revoked, and only its own streams end", async () => {
    const server = await serveSecured({ agents: [await callerAgent()] });
    const key = await server.key("full");
    const streams = [await key.listen("sse"), await key.listen("ws")];
    const bystander = await server.operator.listen("ws");

    expect((await server.operator.call("DELETE", `/keys/${key.id}`)).status).toBe(204);
    await until(() => streams.every(({ isClosed }) => isClosed));
    await server.operator.turn("hi");
    await bystander.heard("caller");
    expect(refusalOf(await key.call("GET", "/agents"))).toBe("401 InvalidCredentials");
    await server.restart();
    expect(refusalOf(await key.call("GET", "/agents"))).toBe("401 InvalidCredentials");
    expect(refusalOf(await server.operator.call("DELETE", `/keys/${key.id}`))).toBe(
      "404 KeyNotFound",
    );
  });

  it("reaches a user's session, where the agent sees an operator", async () => {
    const server = await serveSecured({ agents: [await callerAgent()] });
    await (await server.user("a")).call("POST", "/sessions", { sessionId: "s" });
    const caller = payloadOf(await server.operator.turn("hi"), "caller");
    expect(caller).toEqual({ kind: "operator", id: "operator:admin", claims: {} });
  });

  it("is made at the first start, in a private file and not in the log", async () => {
    const server = await serveSecured({ auth: { adminKey: undefined } });
    const file = path.join(server.data, "admin.key");
    const key = readFileSync(file, "utf8").trim();
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect(JSON.stringify(server.logs)).toContain(file);
    expect(JSON.stringify(server.logs)).not.toContain(key);
    await server.restart();
    expect((await server.as(key).call("GET", "/keys")).body).toHaveLength(1);
  });

  it.each(["short", "has a space in the middle"])("cannot be %j", async (adminKey) => {
    await expect(serveSecured({ auth: { adminKey } })).rejects.toThrow(/DORMER_ADMIN_KEY needs/);
  });
});
