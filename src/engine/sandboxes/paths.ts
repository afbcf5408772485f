/** Finds paths in a stored tree. Links are followed within the tree, and never on the machine. */
import { MAX_PATH_BYTES, type Tree, WORKSPACE_PATH } from "../../protocol/sandbox.js";
import { Refusal } from "../refusal.js";

const MAX_LINKS = 40;
const MAX_NAME_BYTES = 255;

/** Gives the path as the tree has it, or would have it. The workspace itself is "". */
export function resolvePath(tree: Tree, given: string, { followLast = true } = {}): string {
  let resolved: string[] = [];
  const remaining: string[] = [];
  const enter = (path: string): void => {
    if (path.startsWith("/")) {
      if (!`${path}/`.startsWith(`${WORKSPACE_PATH}/`)) throw outside(given);
      resolved = [];
      path = path.slice(WORKSPACE_PATH.length);
    }
    remaining.unshift(...path.split("/").filter((name) => name !== "" && name !== "."));
  };

  enter(given);
  for (let name, links = 0; (name = remaining.shift()) !== undefined;) {
    if (name === "..") {
      if (resolved.pop() === undefined) throw outside(given);
      continue;
    }
    const isLast = remaining.length === 0;
    const path = [...resolved, name].join("/");
    const entry = tree.get(path);
    if (entry?.kind === "link" && (followLast || !isLast)) {
      if (++links > MAX_LINKS) throw invalid(given, "leads through too many links");
      enter(entry.target);
    } else if (entry?.kind === "file" && !isLast) {
      throw invalid(given, `goes through "${path}", which is a file`);
    } else if (!entry && path.length > MAX_PATH_BYTES) {
      throw tooLong(given);
    } else {
      resolved.push(name);
    }
  }
  return resolved.join("/");
}

/** Throws unless a file system could hold a new entry at this resolved path. */
export function checkNewPath(path: string): void {
  if (/[\0\p{Cs}]/u.test(path)) throw invalid(path, "has a NUL, or half of a character");
  const hasLongName = path.split("/").some((name) => Buffer.byteLength(name) > MAX_NAME_BYTES);
  if (hasLongName || Buffer.byteLength(path) > MAX_PATH_BYTES) throw tooLong(path);
}

/** The folders that hold it, the outermost first. */
export function parentsOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

export function invalid(path: string, problem: string): Refusal {
  return new Refusal("InvalidInput", `The path "${path}" ${problem}.`);
}

function outside(path: string): Refusal {
  return invalid(path, "leads outside the workspace. Give one within it, such as data/in.csv");
}

function tooLong(path: string): Refusal {
  return invalid(path, `is over ${MAX_PATH_BYTES} bytes, or has a name over ${MAX_NAME_BYTES}`);
}
