import { onTestFinished } from "vitest";
import { OperatorClient } from "../../src/operator/index.js";
import { scratchFolder } from "../support/server.js";
import { startOnStore } from "../support/stores.js";
import { request } from "../support/wire.js";

const adminKey = "an-operator-key-only-for-these-tests";

/** A server that needs credentials, with an operator's client and those of two users. */
export async function serveWithUsers(...agents) {
  const server = await startOnStore({ data: scratchFolder(), agents, port: 0, auth: { adminKey } });
  onTestFinished(() => server.close());
  const connect = (token) => new OperatorClient({ baseUrl: server.url, token });
  async function signIn(userId) {
    const headers = { authorization: `Bearer ${adminKey}` };
    const { body } = await request(`${server.url}/tokens`, "POST", { userId }, headers);
    return connect(body.token);
  }
  return {
    url: server.url,
    adminKey,
    operator: connect(adminKey),
    user: await signIn("a"),
    stranger: await signIn("b"),
  };
}
