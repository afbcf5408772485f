/** A SQL host inside this process, for tests. Nothing here can stop a query that never ends. */
import type { SqlHost, SqlReply, SqlRequest } from "../protocol/sql.js";
import { Cubbies, type SqlHostOptions } from "./cubbies.js";

/** So that both sides see just what they would through a pipe. */
function throughJson<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value)) as Value;
}

export function localSqlHost(options: SqlHostOptions): SqlHost {
  let cubbies: Cubbies | undefined;
  let isKilled = false;

  function answer(request: SqlRequest): SqlReply {
    cubbies ??= new Cubbies(options);
    const reply = throughJson(cubbies.answer(throughJson(request)));
    cubbies.tidy();
    return reply;
  }

  return {
    request: (request) =>
      new Promise((resolve) => {
        queueMicrotask(() => {
          if (!isKilled) resolve(answer(request));
        });
      }),
    flush() {},
    async close() {
      // Requests in hand go first.
      await Promise.resolve();
      cubbies?.close();
    },
    kill() {
      isKilled = true;
      cubbies?.abandon();
    },
  };
}
