// Turns the rows of a run into tables, and compares Dormer with its peers.
import { GOALS } from "./goals.mjs";
import { workloads } from "./workloads.mjs";

const isBetterHigher = (figure) => figure.endsWith("PerSec");

/** One row for the rounds of a target: each figure's median, and the first headline's range. */
export function medianRow(rows) {
  const failed = rows.find((row) => row.error);
  if (failed || rows.length === 1) return failed ?? rows[0];
  const sorted = (figure) => rows.map((row) => row[figure]).sort((a, b) => a - b);
  const median = { ...rows[0] };
  for (const [figure, value] of Object.entries(median)) {
    if (typeof value === "number") median[figure] = sorted(figure)[(rows.length - 1) / 2];
  }
  const [headline] = workloads[median.workload].headlines;
  if (!headline) return median;
  const values = sorted(headline).map(format);
  return { ...median, range: `${values[0]} to ${values.at(-1)}` };
}

/** For each headline figure that Dormer and a peer both have: Dormer's over the best peer's. */
export function compareWithBestPeer(results) {
  const finished = results.filter((row) => !row.error);
  const peers = finished.filter((row) => !row.target.startsWith("dormer"));
  return finished
    .filter((row) => row.target === "dormer")
    .flatMap((dormer) => {
      const rivals = peers.filter((row) => row.workload === dormer.workload);
      if (rivals.length === 0) return [];
      return workloads[dormer.workload].headlines.map((figure) => compare(dormer, rivals, figure));
    });
}

function compare(dormer, rivals, figure) {
  const ascending = rivals.toSorted((a, b) => a[figure] - b[figure]);
  const best = ascending.at(isBetterHigher(figure) ? -1 : 0);
  return {
    workload: dormer.workload,
    figure,
    dormer: dormer[figure],
    bestPeer: best.target,
    peer: best[figure],
    ratio: dormer[figure] / best[figure],
    better: isBetterHigher(figure) ? "higher" : "lower",
    goal: GOALS.find(({ workload }) => workload === dormer.workload)?.ratios[figure],
    note: best.note,
  };
}

function format(value) {
  if (typeof value !== "number") return value ?? "";
  return String(value >= 100 ? Math.round(value) : Number(value.toPrecision(3)));
}

function printTable(title, rows) {
  if (rows.length === 0) return;
  const keys = [...new Set(rows.flatMap(Object.keys))];
  keys.sort((a, b) => (a === "note") - (b === "note"));
  const cells = [keys, ...rows.map((row) => keys.map((key) => format(row[key])))];
  const widths = keys.map((_, i) => Math.max(...cells.map((line) => line[i].length)));
  console.log(`\n${title}`);
  for (const line of cells) {
    console.log(`  ${line.map((cell, i) => cell.padEnd(widths[i])).join("  ")}`.trimEnd());
  }
}

export function printReport({ machine, fdatasync, results, summary }) {
  printTable("machine", [machine]);
  const syncs = Object.entries(fdatasync).map(([write, ms]) => ({ write, ...ms }));
  printTable("4 KiB write + fdatasync", syncs);
  for (const name of new Set(results.map((row) => row.workload))) {
    const rows = results.filter((row) => row.workload === name);
    const withoutName = rows.map(({ workload, ...row }) => row);
    printTable(name, withoutName);
  }
  printTable("Dormer against the best peer in this run", summary);
}
