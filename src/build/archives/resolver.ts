/** Finds imports as esbuild does for a folder, but never looks outside the archive. */
import { readFileSync } from "node:fs";
import path from "node:path";
import { type Package, exports, imports } from "resolve.exports";
import { isRecord } from "../../protocol/json.js";
import { isFileInside, isInside } from "../host.js";
import type { Tsconfig } from "./tsconfig.js";

const EXTENSIONS = [".tsx", ".ts", ".jsx", ".js", ".json"];
const PACKAGE_NAME = /^(@[^/]+\/)?[^/]+/;

/** A file, or `false` for one that its package leaves out of browsers. */
type Resolution = string | false | undefined;

interface Scope {
  folder: string;
  manifest: Package;
}

export class Resolver {
  readonly #manifests = new Map<string, Package | undefined>();

  constructor(
    private readonly root: string,
    private readonly tsconfig: Tsconfig,
  ) {}

  resolve(specifier: string, from: string, isRequire: boolean): Resolution {
    const found = /^(\.\.?(\/|$)|\/)/.test(specifier)
      ? this.#fileOrFolder(path.resolve(from, specifier))
      : this.#named(specifier, from, isRequire);
    return found && this.#forBrowser(found);
  }

  #named(specifier: string, from: string, isRequire: boolean): Resolution {
    const options = { browser: true, require: isRequire, conditions: ["worker", "module"] };
    const scope = this.#scopeOf(from);
    if (scope && specifier.startsWith("#")) {
      const [target] = imports(scope.manifest, specifier, options) ?? [];
      return target && this.resolve(target, scope.folder, isRequire);
    }
    const replacement = scope && browserMap(scope)[specifier];
    if (replacement === false) return false;
    if (replacement && replacement !== specifier) {
      return this.resolve(replacement, scope.folder, isRequire);
    }

    const isAuthors = !path.relative(this.root, from).split(path.sep).includes("node_modules");
    const aliased = isAuthors ? this.#first(this.#aliasesOf(specifier)) : undefined;
    if (aliased) return aliased;

    const name = PACKAGE_NAME.exec(specifier)?.[0] ?? "";
    for (const parent of this.#foldersAbove(from)) {
      const folder = path.join(parent, "node_modules", name);
      const manifest = this.#manifestIn(folder);
      const subpath = `.${specifier.slice(name.length)}`;
      const targets = (manifest && exports(manifest, subpath, options)) ?? [subpath];
      const found = this.#first(targets.map((target) => path.join(folder, target)));
      if (found) return found;
    }
    return undefined;
  }

  /** The longest pattern of `paths` comes first, and `baseUrl` last. */
  #aliasesOf(specifier: string): string[] {
    const { baseUrl, paths } = this.tsconfig;
    const patterns = Object.entries(paths?.patterns ?? {}).sort(([a], [b]) => b.length - a.length);
    const targets = patterns.flatMap(([pattern, targets]) => {
      const [prefix = "", suffix] = pattern.split("*");
      if (suffix === undefined) return pattern === specifier ? targets : [];
      if (!specifier.startsWith(prefix) || !specifier.endsWith(suffix)) return [];
      const middle = specifier.slice(prefix.length, specifier.length - suffix.length);
      return targets.map((target) => target.replace("*", () => middle));
    });
    return [...targets, ...(baseUrl ? [specifier] : [])].map((target) =>
      path.resolve(baseUrl ?? paths!.folder, target),
    );
  }

  #forBrowser(file: string): Resolution {
    const scope = this.#scopeOf(path.dirname(file));
    if (!scope) return file;
    for (const [name, replacement] of Object.entries(browserMap(scope))) {
      if (this.#file(path.join(scope.folder, name)) !== file) continue;
      return replacement && this.#file(path.join(scope.folder, replacement));
    }
    return file;
  }

  #first(candidates: string[]): string | undefined {
    return candidates.map((candidate) => this.#fileOrFolder(candidate)).find(Boolean);
  }

  #fileOrFolder(start: string): string | undefined {
    const file = this.#file(start);
    if (file) return file;
    const { browser, module, main } = this.#manifestIn(start) ?? {};
    return [browser, module, main, "."]
      .filter((entry) => typeof entry === "string")
      .flatMap((entry) => [path.join(start, entry), path.join(start, entry, "index")])
      .map((candidate) => this.#file(candidate))
      .find(Boolean);
  }

  #file(start: string): string | undefined {
    const asTypeScript = [start.replace(/\.([cm]?)js$/, ".$1ts"), start.replace(/\.jsx?$/, ".tsx")];
    const candidates = [start, ...EXTENSIONS.map((ending) => start + ending), ...asTypeScript];
    return candidates.find((candidate) => isFileInside(this.root, candidate));
  }

  #scopeOf(start: string): Scope | undefined {
    const folder = this.#foldersAbove(start).find((candidate) => this.#manifestIn(candidate));
    return folder === undefined ? undefined : { folder, manifest: this.#manifestIn(folder)! };
  }

  #foldersAbove(start: string): string[] {
    return isInside(this.root, start) ? [start, ...this.#foldersAbove(path.dirname(start))] : [];
  }

  #manifestIn(folder: string): Package | undefined {
    const file = path.join(folder, "package.json");
    if (!this.#manifests.has(file) && isFileInside(this.root, file)) {
      const text = new TextDecoder().decode(readFileSync(file));
      this.#manifests.set(file, JSON.parse(text) as Package);
    }
    return this.#manifests.get(file);
  }
}

function browserMap({ manifest }: Scope): Record<string, string | false> {
  const map = isRecord(manifest.browser) ? manifest.browser : {};
  return Object.assign(Object.create(null), map) as Record<string, string | false>;
}
