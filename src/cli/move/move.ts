import { moveStore, type MoveProgress } from "../../server/move.js";
import { printLine } from "../terminal.js";

const PROGRESS_EVERY_MS = 2000;

export interface MoveOptions {
  data: string;
  store?: string;
}

export async function runMove({ data, store }: MoveOptions): Promise<void> {
  if (!store)
    throw new Error("Name the database to fill, with --store postgres://… or DORMER_STORE.");
  const address = await moveStore(data, store, progressPrinter());
  printLine(process.stdout, `The store at ${address} now matches ${data}.`, "green");
  printLine(process.stdout, secretAdvice(data));
}

function progressPrinter(): MoveProgress {
  let printedAt = performance.now();
  return (stage, what, done, total) => {
    if (done < total && performance.now() - printedAt < PROGRESS_EVERY_MS) return;
    printedAt = performance.now();
    const counts = `${done.toLocaleString("en")} of ${total.toLocaleString("en")}`;
    printLine(process.stderr, `${stage === "copy" ? "Copied" : "Checked"} ${what}: ${counts}`);
  };
}

function secretAdvice(data: string): string {
  return (
    "Give every node the old server's DORMER_SECRET, or if it had none, the text of secret.key in " +
    `${data}.\nUnder another one, stored secrets cannot be read, and users' tokens are refused.`
  );
}
