import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { counter } from "../cli/agents.js";
import { dormer } from "../cli/processes.js";
import { scratchFolder, writeFiles } from "../support/server.js";
import { request } from "../support/wire.js";
import { ADMIN_KEY, bearer, startServe } from "./serving.js";

it("serves those with credentials, logs none of them, and stops cleanly", async () => {
  const server = await startServe([counter("count")]);
  const env = { DORMER_URL: server.url, DORMER_KEY: ADMIN_KEY };
  const run = (...args) => dormer(args, { env, input: "" }).exit;
  const statusFor = async (key, path = "/agents") =>
    (await request(server.url + path, "GET", undefined, bearer(key))).status;

  const issued = await run("token", "ada", "--expires", "2d", "--role", "a", "--role", "b");
  const token = issued.stdout.trim();
  const claims = JSON.parse(Buffer.from(token.split(".")[1], "base64url").toString());
  expect(claims).toMatchObject({ sub: "ada", roles: ["a", "b"] });
  expect(claims.exp - Date.now() / 1000).toBeGreaterThan(47 * 3600);
  expect((await run("chat", "agent", "hi", "--key", token)).stdout).toBe("count 1\n");

  const key = (await run("keys", "create", "ci", "--deploy-only")).stdout.trim();
  expect([await statusFor(key), await statusFor(key, "/metrics")]).toEqual([200, 403]);
  const listed = JSON.parse((await run("keys", "--json")).stdout);
  expect(listed).toMatchObject([{ name: "ci", scope: "deploy" }]);
  await run("keys", "revoke", listed[0].id);
  expect(await statusFor(key)).toBe(401);
  expect(await run("keys", "--key", key)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--key or DORMER_KEY"),
  });

  expect(await server.stop()).toMatchObject({ code: 0, stderr: "" });
  expect(server.lines().at(-1)).toMatchObject({ level: "info", msg: "Stopped." });
  for (const credential of [ADMIN_KEY, token, key]) expect(server.output).not.toContain(credential);
});

it("takes a flag before a variable, and a variable before .env", async () => {
  const cwd = writeFiles(scratchFolder(), {
    ".env": "DORMER_CORS=https://app.test/\nDORMER_DATA=from-file\nDORMER_RATE_LIMIT=1000",
  });
  const env = { DORMER_DATA: "from-variable", DORMER_RATE_LIMIT: "1000", DORMER_ADMIN_KEY: "" };
  const { url, output } = await startServe(["--rate-limit", "1"], { cwd, env });

  const key = readFileSync(`${cwd}/from-variable/admin.key`, "utf8").trim();
  expect(output).toContain("admin.key");
  expect(output).not.toContain(key);
  const { token } = (await request(`${url}/tokens`, "POST", { userId: "ada" }, bearer(key))).body;
  const ask = async (origin) =>
    (await request(`${url}/agents`, "GET", undefined, { ...bearer(token), origin })).status;
  expect([await ask("https://app.test"), await ask("https://other.test")]).toEqual([200, 403]);
  expect(await Promise.all(Array(10).fill("https://app.test").map(ask))).toContain(429);
});

it("warns at the start if agents run without bubblewrap", async () => {
  const { lines } = await startServe([], { env: { PATH: scratchFolder() } });
  expect(lines()[0]).toMatchObject({ level: "warn", msg: expect.stringContaining("bubblewrap") });
});

it.each([
  [["--oidc-issuer", "http://127.0.0.1"], "", "needs --oidc-audience"],
  [["--cors", "app.test"], "", "such as https://app.example.com"],
  [["--replica", "bucket"], "", "s3://bucket/path"],
  [[], "DORMER_RATE_LIMIT=fast", "DORMER_RATE_LIMIT in .env is invalid"],
])("refuses %j %s, and says why", async (args, variables, message) => {
  const cwd = writeFiles(scratchFolder(), { ".env": variables });
  const { code, stderr } = await dormer(["serve", "--port", "0", ...args], { cwd }).exit;
  expect(code).toBe(1);
  expect(stderr).toContain(message);
});
