/** An agent that runs whatever SQL it is sent, with a cubby of each scope, named after it. */
import { readdirSync } from "node:fs";
import path from "node:path";
import { agentFolder, writeFiles } from "../support/server.js";
import { conversation } from "../support/wire.js";

export const NOTES = "CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL);";
export const ADD = "INSERT INTO notes (text) VALUES (?)";
export const LIST = "SELECT text FROM notes ORDER BY id";

const RUNNER = `export default class {
  @OnEvent("sql") async run({ payload: { alias, method, args } }, ctx) {
    const result = await ctx.cubby(alias)[method](...args).catch(String);
    await ctx.sendMessage(JSON.stringify(result));
  }
}`;

export function withCubbies(source, config = {}, migrations = { "1-notes.sql": NOTES }) {
  const cubbies = ["branch", "user", "agent"].map((scope) => ({
    alias: scope,
    scope,
    migrations: "sql",
  }));
  const folder = agentFolder(source, { cubbies, ...config });
  writeFiles(path.join(folder, "sql"), migrations);
  return folder;
}

export const sqlAgent = (config?, migrations?) => withCubbies(RUNNER, config, migrations);

/** A call that fails resolves with its error, as text. */
export function sqlOn(server, address?) {
  const chat = conversation(server, address);
  const [exec, query, batch] = ["exec", "query", "batch"].map(
    (method) =>
      async (alias, ...args) => {
        const { said } = await chat.turn({ type: "sql", payload: { alias, method, args } });
        return JSON.parse(said[0]);
      },
  );
  const notes = async (alias) => (await query(alias, LIST)).map(({ text }) => text);
  return { chat, exec, query, batch, notes };
}

export function cacheFiles({ data }) {
  const entries = readdirSync(path.join(data, "cache"), { recursive: true, withFileTypes: true });
  return entries.filter((entry) => entry.isFile() && /^([0-9a-f]+|shared)$/.test(entry.name));
}
