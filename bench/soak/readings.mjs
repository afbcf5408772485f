// What must stay flat while the server runs, and the verdict on whether it did.
import fs from "node:fs";
import path from "node:path";
import { processTree, rssBytes, sum } from "../lib/processes.mjs";
import { figure, markdownTable } from "../wide/lib/table.mjs";

/** Each may rise by a tenth, plus its `slack`, which allows for what comes and goes with the load. */
const GAUGES = [
  { name: "Server's memory, MB", slack: 5, read: ({ pid }) => rssBytes([pid]) / 1e6 },
  { name: "Children's memory, MB", slack: 20, read: ({ pids }) => rssBytes(pids.slice(1)) / 1e6 },
  { name: "Open files", slack: 10, read: ({ pid }) => fs.readdirSync(`/proc/${pid}/fd`).length },
  { name: "Child processes", slack: 1, read: ({ pids }) => pids.length - 1 },
];
const SQLITE_GAUGE = {
  name: "WAL, MB",
  slack: 4,
  read: ({ dataDir }) => fs.statSync(path.join(dataDir, "dormer.db-wal")).size / 1e6,
};
const POSTGRES_GAUGE = {
  name: "PostgreSQL's processes",
  slack: 2,
  read: ({ postgres }) => processTree(postgres.pid).length,
};

const gaugesOf = (server) => [...GAUGES, server.postgres ? POSTGRES_GAUGE : SQLITE_GAUGE];

export const takeReading = (server) => gaugesOf(server).map(({ read }) => read(server));

/** The first quarter includes the warm-up, so the last is compared with the second. */
export function judge(server, readings) {
  const quarters = [0, 1, 2, 3].map((quarter) =>
    readings.slice((quarter * readings.length) / 4, ((quarter + 1) * readings.length) / 4),
  );
  const verdicts = gaugesOf(server).map(({ name, slack }, gauge) => {
    const means = quarters.map((part) => sum(part.map((values) => values[gauge])) / part.length);
    const peak = Math.max(...readings.map((values) => values[gauge]));
    const isFlat = means[3] <= means[1] * 1.1 + slack;
    return { isFlat, row: [name, ...[...means, peak].map(figure), isFlat ? "Flat" : "Grows"] };
  });
  const heading = ["Mean by quarter", "1", "2", "3", "4", "Peak", "Verdict"];
  return {
    isFlat: verdicts.every(({ isFlat }) => isFlat),
    table: markdownTable([heading, ...verdicts.map(({ row }) => row)]),
  };
}
