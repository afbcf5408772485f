/** `dormer/eslint`: the checks of `dormer build`, as a plugin for flat configs. */
import { existsSync } from "node:fs";
import path from "node:path";
import type { ESLint, Linter, Rule } from "eslint";
import type { Program } from "estree";
import type { Finding } from "../build/checks/check.js";
import { CHECKS } from "../build/checks/checks.js";
import { nodeImports } from "../build/checks/node-imports.js";
import { Syntax } from "../build/checks/syntax.js";
import { ConfigError, declarationsFor, foldersAbove } from "./declarations.js";

/** These run in Node, and are no part of a bundle. */
const NOT_AGENT_CODE = ["**/*.{config,test,spec}.*", "**/{test,tests,scripts,dist}/**"];

/** Shared by the rules, so that a file is indexed once. */
const indexes = new WeakMap<Program, Syntax>();

function toRule(
  description: string,
  find: (syntax: Syntax, file: string) => Iterable<Finding>,
): Rule.RuleModule {
  return {
    meta: { type: "problem", docs: { description }, schema: [] },
    create: (context) => ({
      Program(program) {
        const syntax = indexes.getOrInsertComputed(program, () => new Syntax(program));
        try {
          for (const { node, message } of find(syntax, path.resolve(context.filename))) {
            context.report({ loc: node.loc!, message });
          }
        } catch (error) {
          if (!(error instanceof ConfigError)) throw error;
          context.report({ loc: { line: 1, column: 0 }, message: error.message });
        }
      },
    }),
  };
}

function isInstalled(specifier: string, file: string): boolean {
  return foldersAbove(file).some((folder) =>
    existsSync(path.join(folder, "node_modules", specifier, "package.json")),
  );
}

const rules: Record<string, Rule.RuleModule> = {
  "no-node-imports": toRule(
    "Disallow Node's modules, and name the Web API to use",
    (syntax, file) => nodeImports(syntax, (specifier) => isInstalled(specifier, file)),
  ),
};
for (const [name, { description, check }] of Object.entries(CHECKS)) {
  rules[name] = toRule(description, (syntax, file) =>
    check(syntax, { declarations: () => declarationsFor(file) }),
  );
}

const recommended: Linter.Config = {
  name: "dormer/recommended",
  ignores: NOT_AGENT_CODE,
  rules: Object.fromEntries(Object.keys(rules).map((name) => [`dormer/${name}`, "error"])),
};

const plugin = {
  meta: { name: "dormer" },
  rules,
  configs: { recommended },
} satisfies ESLint.Plugin;
recommended.plugins = { dormer: plugin };

export default plugin;
