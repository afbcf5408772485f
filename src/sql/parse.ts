/**
 * Reads as much of SQL as the driver does not report: where a statement ends, what kind it is, and
 * its parameters. Judging what it may touch is left to the authorizer, which SQLite itself calls.
 */
import { SqlError } from "./errors.js";
import { pragmaMayWrite } from "./rules.js";

/** A name with its prefix, such as `:id`, or the position of a `?`, from 0. */
export type Parameter = string | number;

export interface ParsedStatement {
  sql: string;
  /** The keyword that says what it does, in capitals. `WITH … DELETE` is a `DELETE`. */
  verb: string;
  mayWrite: boolean;
  parameters: Parameter[];
}

interface Token {
  text: string;
  start: number;
}

const SKIPPED = /[ \t\n\f\r\ufeff]+|--[^\n]*|\/\*[^]*?(?:\*\/|$)/;
// A doubled quote reads as two strings side by side, which is just as good here.
const QUOTED = /'[^']*'?|"[^"]*"?|`[^`]*`?|\[[^\]]*\]?/;
const WORD_OR_PARAMETER = /\?\d*|[:@#]?[\w$\u0080-\uffff]+/;
const TOKEN = new RegExp(
  `(${SKIPPED.source})|${QUOTED.source}|${WORD_OR_PARAMETER.source}|[^]`,
  "g",
);

const PARAMETER = /^(\?|[:@#$].)/;
const TRIGGER_START = /^(EXPLAIN (QUERY PLAN )?)?CREATE (TEMP |TEMPORARY )?TRIGGER /;
const READING_VERBS = new Set(["SELECT", "VALUES", "EXPLAIN"]);
export const ROW_CHANGING_VERBS = new Set(["INSERT", "REPLACE", "UPDATE", "DELETE"]);

export function* parseScript(script: string): Generator<ParsedStatement, void> {
  if (script.includes("\0")) {
    throw new SqlError("SQL cannot contain a NUL character. Pass such data as a Uint8Array.");
  }
  let tokens: Token[] = [];
  for (const { 0: text, 1: skipped, index: start } of script.matchAll(TOKEN)) {
    if (skipped !== undefined) continue;
    if (text !== ";" || isInsideTrigger(tokens)) {
      tokens.push({ text, start });
    } else if (tokens.length > 0) {
      yield describe(script, tokens);
      tokens = [];
    }
  }
  if (tokens.length > 0) yield describe(script, tokens);
}

export function parseStatement(sql: string): ParsedStatement {
  const [first, second] = parseScript(sql);
  if (!first) throw new SqlError("The SQL is empty. Pass one statement.");
  if (second) {
    throw new SqlError(
      "The SQL has more than one statement, so none was run. Pass them one by one to batch([...]).",
    );
  }
  return first;
}

function keywords(tokens: Token[]): string {
  return tokens.map(({ text }) => text.toUpperCase()).join(" ");
}

function isInsideTrigger(tokens: Token[]): boolean {
  return TRIGGER_START.test(keywords(tokens.slice(0, 7))) && keywords(tokens.slice(-2)) !== "; END";
}

function describe(script: string, tokens: Token[]): ParsedStatement {
  const last = tokens.at(-1)!;
  const sql = script.slice(tokens[0]!.start, last.start + last.text.length);
  const verb = findVerb(tokens);
  const limit = verb === "SELECT" ? findBoundLimit(tokens) : undefined;
  if (limit) {
    // SQLite compiles a statement again each time its LIMIT is bound, unless that is an expression.
    const at = limit.start - tokens[0]!.start;
    return parseStatement(`${sql.slice(0, at)}+${sql.slice(at)}`);
  }
  const statement = {
    sql,
    verb,
    mayWrite: !READING_VERBS.has(verb),
    parameters: findParameters(tokens),
  };
  if (verb !== "PRAGMA") return statement;

  const [name, value] = tokens.slice(tokens[2]?.text === "." ? 3 : 1);
  const pragma = (name?.text ?? "").replace(/\W/g, "").toLowerCase();
  return { ...statement, mayWrite: pragmaMayWrite(pragma, value !== undefined) };
}

function findVerb(tokens: Token[]): string {
  const first = tokens[0]!.text.toUpperCase();
  if (first !== "WITH") return first;

  // It follows the closing bracket of the last common table expression.
  let depth = 0;
  for (const [index, { text }] of tokens.entries()) {
    if (text === "(") depth++;
    if (text !== ")" || --depth > 0) continue;
    const next = tokens[index + 1]?.text.toUpperCase();
    if (next !== undefined && next !== "," && next !== "AS") return next;
  }
  return first;
}

/** The parameter after the statement's own LIMIT. A subquery's may be part of a column's name. */
function findBoundLimit(tokens: Token[]): Token | undefined {
  const index = tokens.findLastIndex(({ text }) => /^(limit|\))$/i.test(text));
  const next = index === -1 || tokens[index]!.text === ")" ? undefined : tokens[index + 1];
  return next && PARAMETER.test(next.text) ? next : undefined;
}

function findParameters(tokens: Token[]): Parameter[] {
  const parameters: Parameter[] = [];
  let positions = 0;
  for (const token of tokens) {
    if (!PARAMETER.test(token.text)) continue;
    let key: Parameter = token.text;
    if (key.startsWith("?")) {
      key = key === "?" ? positions : Number(key.slice(1)) - 1;
      positions = Math.max(positions, key + 1);
    }
    parameters.push(key);
  }
  return parameters;
}
