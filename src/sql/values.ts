/** Carries values between JSON and SQLite. */
import type { Statement, WireValue } from "../protocol/sql.js";
import { SqlError } from "./errors.js";
import type { ParsedStatement } from "./parse.js";

export type SqlValue = null | string | number | bigint | Uint8Array;

/** A statement's arguments: the values by position, or one object of values by name. */
export type Bindings = SqlValue[] | [Record<string, SqlValue>];

export interface BoundStatement {
  bindings: Bindings;
  /** Roughly how much text and blob the bindings hold. */
  bytes: number;
}

export function toWire(value: SqlValue): WireValue {
  if (value === null || typeof value === "string") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : { real: String(value) };
  if (typeof value === "bigint") {
    const number = Number(value);
    return Number.isSafeInteger(number) ? number : { int: String(value) };
  }
  return { blob: Buffer.from(value.buffer, value.byteOffset, value.length).toString("base64") };
}

function fromWire(value: WireValue): SqlValue {
  if (value === null || typeof value === "string") return value;
  // Only a bigint binds as an INTEGER.
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof value === "object") {
    if ("blob" in value) return Buffer.from(value.blob, "base64");
    if ("real" in value) return Number(value.real);
    if ("int" in value) return toInteger(value.int);
  }
  throw new SqlError("A parameter must be null, a string, a number, a bigint or a Uint8Array.");
}

function toInteger(decimal: string): bigint {
  const integer = BigInt(decimal);
  if (BigInt.asIntN(64, integer) === integer) return integer;
  throw new SqlError("An integer parameter does not fit in 64 bits. Pass it as a string.");
}

type Params = NonNullable<Statement["params"]>;

function valuesByPosition({ parameters }: ParsedStatement, params: Params): SqlValue[] {
  const count = parameters.reduce<number>((most, key) => Math.max(most, (key as number) + 1), 0);
  if (!Array.isArray(params)) {
    if (count === 0) return [];
    throw new SqlError("The statement has ? parameters. Pass their values as an array.");
  }
  if (params.length === count) return params.map(fromWire);
  throw new SqlError(
    `The statement takes ${count} parameter${count === 1 ? "" : "s"}, but got ${params.length}. ` +
      "Pass one value for each ?.",
  );
}

function valuesByName({ parameters }: ParsedStatement, params: Params): Record<string, SqlValue> {
  const values: Record<string, SqlValue> = {};
  for (const key of parameters) {
    if (typeof key === "number") {
      throw new SqlError("The statement mixes ? with named parameters. Use one kind.");
    }
    const bare = key.slice(1);
    const name = Object.hasOwn(params, key) ? key : bare;
    if (Array.isArray(params) || !Object.hasOwn(params, name)) {
      throw new SqlError(`The parameter ${key} has no value. Pass an object with "${bare}" in it.`);
    }
    values[key] = fromWire(params[name]!);
  }
  return values;
}

export function bind(statement: ParsedStatement, params: Params = []): BoundStatement {
  const named = statement.parameters.some((key) => typeof key === "string");
  const values = named ? valuesByName(statement, params) : valuesByPosition(statement, params);
  const list = Array.isArray(values) ? values : Object.values(values);
  return {
    bindings: Array.isArray(values) ? values : [values],
    bytes: list.reduce((sum: number, value) => sum + lengthOf(value), 0),
  };
}

function lengthOf(value: SqlValue): number {
  return typeof value === "string" || value instanceof Uint8Array ? value.length : 0;
}

/** The same parameters, all null. */
export function emptied(bindings: Bindings): Bindings {
  const [first] = bindings;
  if (first?.constructor !== Object) return bindings.map(() => null);
  return [Object.fromEntries(Object.keys(first).map((name) => [name, null]))];
}
