import { expect, it } from "vitest";
import { prepareSubject } from "../../src/testing/subject.js";
import { scratchFolder, writeFiles } from "../support/server.js";
import { Keeper, MIGRATION } from "./agent.js";
import { Scenario } from "./scenario.js";

const FIRST = Number(process.env.SEED ?? 0);
const COUNT = Number(process.env.SEEDS ?? 12);

it("keeps every branch's messages, state and tables as a simple model does", async () => {
  const folder = writeFiles(scratchFolder(), { "sql/1-items.sql": MIGRATION });
  const cubbies = [
    { alias: "left", migrations: "sql" },
    { alias: "right", migrations: "sql" },
    { alias: "shared", scope: "user", migrations: "sql" },
  ];
  const config = { cubbies, lifecycle: { idleTimeout: "10s" } };
  const agent = await prepareSubject(Keeper, { config, folder });

  const seen = {};
  for (let seed = FIRST; seed < FIRST + COUNT; seed++) {
    const scenario = new Scenario(seed);
    await scenario.run(agent).catch((cause) => {
      const message = `${cause.message.slice(0, 2000)}\nRepeat it with SEED=${seed}.`;
      throw new Error(message, { cause });
    });
    for (const [name, count] of Object.entries(scenario.seen))
      seen[name] = (seen[name] ?? 0) + count;
  }
  for (const [name, count] of Object.entries(seen)) expect(count, name).toBeGreaterThan(0);
});
