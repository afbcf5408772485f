/** `dormer init`: writes a template's files, and says what to run next. */
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import path from "node:path";
import { AGENT_FILES } from "../../build/agent-files.js";
import { shownPath } from "../../build/shown-path.js";
import { OWN_FOLDER, commandLine, ownManifest, shellLine } from "../installation.js";
import { printLine } from "../terminal.js";
import { packSelf } from "./pack-self.js";

const TEMPLATE_ID = "my-agent";
const MAX_ID_LENGTH = 64;

/** Dormer is not on a registry, and wherever this copy is, the project may outlive it or move. */
const TARBALL = `vendor/dormer-${ownManifest.version}.tgz`;

/** Dormer's own compiler has an alias, because its linter needs an older one under the plain name. */
const TYPESCRIPT = ownManifest.devDependencies["@typescript/native"]!.split("@").at(-1)!;

const WEB_FILES = ["index.html", "main.tsx", "app.tsx", "style.css", "tsconfig.json"].map(
  (name) => `web/${name}`,
);
const WEB_PACKAGES = ["react", "react-dom", "@types/react", "@types/react-dom", "vite"];
const WEB_SCRIPTS = { web: "vite web", check: "tsc && tsc -p web" };

export async function runInit(folder: string, template: string): Promise<void> {
  const has = (file: string): boolean => existsSync(path.join(folder, file));
  const taken = AGENT_FILES.find(has);
  if (taken) throw refusal(`${shownPath(folder, taken)} already exists, so nothing was written`);

  const id = idFrom(path.basename(path.resolve(folder)));
  const files = Object.entries(await filesOf(template, id));
  // A package.json, tsconfig.json or .gitignore that is already there serves instead of ours.
  const kept = files.map(([name]) => name).filter(has);
  const created = files.filter(([name]) => !has(name));
  const needsDormer = !has("package.json") || !has("node_modules/dormer");
  if (needsDormer && !has(TARBALL)) created.push([TARBALL, await packSelf()]);

  try {
    for (const [name, contents] of created) {
      const file = path.join(folder, name);
      await mkdir(path.dirname(file), { recursive: true });
      await writeFile(file, contents, { flag: "wx" });
    }
  } catch (error) {
    throw refusal(`${shownPath(folder)} cannot be written to (${(error as Error).message})`);
  }

  const install = kept.includes("package.json") ? `npm install ./${TARBALL}` : "npm install";
  const next = [
    ...(shownPath(folder) === "." ? [] : [shellLine("cd", shownPath(folder))]),
    ...(needsDormer ? [install] : []),
    ...(template === "react" && kept.includes("package.json")
      ? [shellLine("npm", "install", "--save-dev", ...WEB_PACKAGES)]
      : []),
    "npx dormer dev",
  ];
  printLine(process.stdout, `Created the agent "${id}" in ${path.resolve(folder)}`, "bold");
  printLine(
    process.stdout,
    [
      ...created.map(([name]) => `  ${name}`),
      ...kept.map((name) => `  ${name} was already there, and is unchanged`),
      "\nStart it:",
      ...next.map((line) => `  ${line}`),
      "\nThen open the console at the address that it prints. Or, in another terminal there:",
      `  ${template === "react" ? "npx vite web" : "npx dormer chat"}`,
    ].join("\n"),
  );
}

async function filesOf(template: string, id: string): Promise<Record<string, string | Buffer>> {
  const read = (file: string): Promise<string> =>
    readFile(path.join(OWN_FOLDER, "templates", file), "utf8");
  const isReact = template === "react";
  const manifest = {
    name: id,
    version: "0.1.0",
    private: true,
    type: "module",
    scripts: { dev: "dormer dev", chat: "dormer chat", check: "tsc", ...(isReact && WEB_SCRIPTS) },
    dependencies: { dormer: `file:${TARBALL}` },
    devDependencies: { typescript: TYPESCRIPT, ...versionsOf(isReact ? WEB_PACKAGES : []) },
    // None is needed, and npm warns of each that is not listed.
    allowScripts: ownManifest.allowScripts,
  };
  const own: Record<string, string> = {};
  for (const name of ["src/index.ts", ...(isReact ? WEB_FILES : [])]) {
    own[name] = (await read(`${template}/${name}`)).replace(TEMPLATE_ID, id);
  }
  return {
    ...own,
    "dormer.config.ts": (await read("common/dormer.config.ts")).replace(TEMPLATE_ID, id),
    "package.json": `${JSON.stringify(manifest, null, 2)}\n`,
    "tsconfig.json": await read("common/tsconfig.json"),
    // npm leaves a file named .gitignore out of a package.
    ".gitignore": await read("common/gitignore"),
  };
}

function versionsOf(packages: string[]): Record<string, string> {
  return Object.fromEntries(packages.map((name) => [name, ownManifest.devDependencies[name]!]));
}

/** A name that suits both an agent and an npm package. */
function idFrom(folderName: string): string {
  const unaccented = folderName.normalize("NFKD").replace(/\p{M}/gu, "");
  const words = unaccented.toLowerCase().match(/[a-z0-9]+/g);
  return words?.join("-").slice(0, MAX_ID_LENGTH) ?? TEMPLATE_ID;
}

function refusal(problem: string): Error {
  return new Error(`${problem}. Name another folder:\n  ${commandLine("init", "another-agent")}`);
}
