/** `dormer doctor`: runs every check, and prints what each found. */
import type { Environment } from "../../protocol/providers.js";
import { checkDatabase } from "../../server/database-checks.js";
import * as machine from "../../server/machine.js";
import type { Finding } from "../../server/findings.js";
import type { PlaceOptions } from "../serve/options.js";
import { type Style, printLine } from "../terminal.js";
import { checkProviders } from "./providers.js";
import { checkServer } from "./server.js";

const STYLES: Record<Finding["status"], Style | undefined> = {
  ok: undefined,
  warning: "yellow",
  fault: "red",
};

export interface DoctorOptions extends PlaceOptions {
  url?: string;
  key?: string;
  json?: boolean;
}

export async function runDoctor(
  folders: string[],
  { data, host, port, store, replica, sandboxFolders = [], url, key, json }: DoctorOptions,
  env: Environment,
): Promise<void> {
  const lock = machine.checkLock(data);
  const findings = [
    machine.describeNode(),
    machine.checkBubblewrap(),
    await machine.checkSandbox(sandboxFolders, data),
    ...(await machine.checkDataFolder(data)),
    lock,
    await machine.checkPort(host, port, { isServerRunning: lock.status === "warning" }),
    ...(await checkProviders(folders, env)),
    ...(store ? await checkDatabase(store, env) : []),
    ...(await machine.checkReplication(replica, data, env)),
    ...(url ? [await checkServer(url, key)] : []),
  ];

  if (json) printLine(process.stdout, JSON.stringify(findings));
  else findings.forEach(print);
  if (findings.some(({ status }) => status === "fault")) process.exitCode = 1;
}

function print({ check, status, detail, remedy }: Finding): void {
  const label = status.padEnd("warning ".length) + check.padEnd("bubblewrap  ".length);
  const text = [detail, remedy ?? []].flat().join("\n");
  printLine(
    process.stdout,
    label + text.replaceAll("\n", `\n${" ".repeat(label.length)}`),
    STYLES[status],
  );
}
