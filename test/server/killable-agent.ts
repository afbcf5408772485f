import { serveKillable } from "../support/killable.js";
import { upstream } from "../support/upstream.js";
import { permission } from "../support/wire.js";
import { start } from "./fixtures.js";

/** Agents get `url`, `post(path)`, and `approval(ctx)`, which resolves with the user's answer. */
export async function startKillable(source, routes?) {
  const service = await upstream(routes);
  const helpers = `
    const url = "${service.url}";
    const post = (path, init) => fetch(url + path, { method: "POST", ...init }).then((r) => r.text());
    const approval = (ctx) => ctx.requestPermission({ name: "pay" });`;
  const started = await start(helpers + source, service.allowed, serveKillable);
  const { server, chat } = started;

  async function crashAndAnswer(approved = true, fields = {}) {
    await chat.logged("PERMISSION_REQUEST");
    await server.crash();
    const newClient = await chat.listen("ws");
    newClient.send(permission(await newClient.heard("PERMISSION_REQUEST"), approved, fields));
  }
  const requested = () => service.requests.map(({ method, path }) => `${method} ${path}`).sort();
  return { ...started, service, crashAndAnswer, requested };
}
