// Runs the scenarios that are named, or all, each at its two sizes, and prints a Markdown table.
import assert from "node:assert/strict";
import fs from "node:fs";
import { parseArgs } from "node:util";
import { agentFolder } from "./lib/chats.mjs";
import { Meter } from "./lib/meter.mjs";
import { Server } from "./lib/server.mjs";
import { figure, markdownTable } from "./lib/table.mjs";

const files = fs.readdirSync(new URL("scenarios", import.meta.url));
const known = files.map((file) => file.replace(".mjs", ""));
const { values, positionals } = parseArgs({
  options: { postgres: { type: "boolean" } },
  allowPositionals: true,
});
const names = positionals.length > 0 ? positionals : known;
for (const name of names) assert(known.includes(name), `Choose among: ${known.join(", ")}.`);

async function measure(scenario, size) {
  const server = await Server.create(values);
  const meter = new Meter(server);
  try {
    await server.start();
    await server.cli("deploy", agentFolder("wide"));
    await scenario.run({ server, meter, size });
  } catch (error) {
    console.error(error, `\nThe server's log and data are in ${server.folder}.`);
    process.exit(1);
  }
  await server.remove();
  return meter.figures;
}

const rows = [["", "Small", "Large", "Longest gaps for another user"]];
for (const name of names) {
  const scenario = await import(`./scenarios/${name}.mjs`);
  const startedAt = performance.now();
  const small = await measure(scenario, scenario.sizes[0]);
  const large = await measure(scenario, scenario.sizes[1]);
  const sizes = scenario.sizes.map((size) => (typeof size === "number" ? figure(size) : size));
  rows.push([...[scenario.title, ...sizes].map((text) => `**${text}**`), ""]);
  for (const [label, { text, gapMs }] of large) {
    const atSmall = small.get(label);
    const gaps = gapMs ? `${figure(atSmall.gapMs)} and ${figure(gapMs)} ms` : "";
    rows.push([label, atSmall.text, text, gaps]);
  }
  console.error(`${name} took ${Math.round((performance.now() - startedAt) / 1000)} s`);
}
console.log(markdownTable(rows));
