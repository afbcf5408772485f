import { once } from "node:events";
import { createServer } from "node:http";
import { SignJWT, exportJWK, generateKeyPair } from "jose";
import { expect, it, onTestFinished, vi } from "vitest";
import { agentFolder } from "../support/server.js";
import { callerAgent, payloadOf, refusalOf, serveSecured } from "./support.js";

async function newKey(kid) {
  const { privateKey, publicKey } = await generateKeyPair("ES256");
  return { kid, alg: "ES256", privateKey, jwk: { ...(await exportJWK(publicKey)), kid } };
}

async function start({ agents = [], rolesClaim = undefined } = {}) {
  const issuer = { url: "", keys: [await newKey("first")], isDown: false, requests: 0 };
  const http = createServer((request, response) => {
    issuer.requests++;
    if (issuer.isDown) return request.socket.destroy();
    const keys = issuer.keys.map(({ jwk }) => jwk);
    const discovery = { issuer: issuer.url, jwks_uri: `${issuer.url}/keys` };
    response.end(JSON.stringify(request.url === "/keys" ? { keys } : discovery));
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void http.close().closeAllConnections());
  issuer.url = `http://127.0.0.1:${http.address().port}`;
  const oidc = { issuer: issuer.url, audience: "app", rolesClaim };
  const server = await serveSecured({ agents, auth: { oidc } });

  async function signIn(claims = {}, { alg, kid, privateKey } = issuer.keys[0]) {
    const standard = { iss: issuer.url, aud: "app", sub: "a", exp: seconds() + 3600 };
    const jwt = new SignJWT({ ...standard, ...claims }).setProtectedHeader({ alg, kid });
    return server.as(await jwt.sign(privateKey));
  }
  return { issuer, server, signIn };
}

const seconds = () => Math.floor(Date.now() / 1000);

async function outcomeFor(caller) {
  const answer = await caller.call("GET", "/sessions");
  return answer.status === 200 ? "accepted" : refusalOf(answer);
}

function moveClock(ms) {
  vi.setSystemTime(Date.now() + ms);
  onTestFinished(() => void vi.useRealTimers());
}

it("gives the agent the user's claims, without the token's own or those too large", async () => {
  const { signIn } = await start({ agents: [await callerAgent()] });
  const groups = Array.from({ length: 300 }, (_, index) => `group-${index}`);
  const user = await signIn({ email: "a@example.com", nonce: "n", iat: seconds(), groups });
  const claims = { email: "a@example.com" };
  expect(payloadOf(await user.turn("hi"), "caller")).toEqual({ kind: "user", id: "a", claims });
});

it("refuses a wrong audience, issuer, algorithm, key, subject or time", async () => {
  const { issuer, server, signIn } = await start();
  const privateKey = new TextEncoder().encode(JSON.stringify(issuer.keys[0].jwk));
  const callers = {
    audience: await signIn({ aud: "another-app" }),
    noAudience: await signIn({ aud: undefined }),
    issuer: await signIn({ iss: `${issuer.url}/other` }),
    ourIssuer: await signIn({ iss: "dormer" }),
    algorithm: await signIn({}, { alg: "HS256", kid: "first", privateKey }),
    key: await signIn({}, await newKey("first")),
    operator: await signIn({ sub: "operator:admin" }),
    noSubject: await signIn({ sub: undefined }),
    noExpiry: await signIn({ exp: undefined }),
    notYet: await signIn({ nbf: seconds() + 600 }),
  };
  for (const [fault, caller] of Object.entries(callers)) {
    expect(await outcomeFor(caller), fault).toBe("401 InvalidCredentials");
  }
  expect(await outcomeFor(await signIn({ exp: seconds() - 1 }))).toBe("401 TokenExpired");
  expect(await outcomeFor(await signIn({ nbf: seconds() + 5 }))).toBe("accepted");
  expect(await outcomeFor(await server.user("own"))).toBe("accepted");
});

it("follows a change of keys, without asking the issuer for each unknown one", async () => {
  const { issuer, signIn } = await start();
  const before = await signIn();
  expect(await outcomeFor(before)).toBe("accepted");
  issuer.keys = [await newKey("second")];
  moveClock(6000);
  expect(await outcomeFor(await signIn())).toBe("accepted");

  const { requests } = issuer;
  expect(await outcomeFor(await signIn({}, await newKey("unknown")))).toBe(
    "401 InvalidCredentials",
  );
  expect(issuer.requests).toBe(requests);
  moveClock(5 * 60_000);
  expect(await outcomeFor(before)).toBe("401 InvalidCredentials");
});

it("answers 503 while the issuer is down, unless it has the keys, and then recovers", async () => {
  const { issuer, server, signIn } = await start();
  const user = await signIn();
  issuer.isDown = true;
  expect(await outcomeFor(user)).toBe("503 Unavailable");
  expect(await outcomeFor(server.operator)).toBe("accepted");
  issuer.isDown = false;
  expect(await outcomeFor(user)).toBe("accepted");
  issuer.isDown = true;
  expect(await outcomeFor(await signIn({ sub: "b" }))).toBe("accepted");
});

it("takes roles from the claim that is named, nested or not", async () => {
  const source = `export default class extends BaseAgent {
    async onMessage(ctx) { await ctx.requestReview({ role: "staff", name: "refund" }); } }`;
  const { signIn } = await start({ agents: [agentFolder(source)], rolesClaim: "realm.roles" });
  await (await signIn()).turn("hi");
  const seenWith = async (claims) => (await (await signIn(claims)).call("GET", "/requests")).body;
  expect(await seenWith({ realm: { roles: ["staff"] } })).toHaveLength(1);
  expect(await seenWith({ "realm.roles": "staff" })).toHaveLength(1);
  expect(await seenWith({ roles: ["staff"] })).toEqual([]);
});

it.each([
  [{ issuer: "http://issuer.invalid", audience: "app" }, /must be an https URL/],
  [{ issuer: "https://issuer.invalid", audience: "" }, /needs an audience/],
])("does not start with %j", async (oidc, message) => {
  await expect(serveSecured({ auth: { oidc } })).rejects.toThrow(message);
});
