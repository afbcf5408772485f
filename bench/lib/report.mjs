// Turns the rows of a run into tables, and compares Dormer with its peers.
import { workloads } from "./workloads.mjs";

const isBetterHigher = (figure) => figure.endsWith("PerSec");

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
