/**
 * Builds statements whose values are all parameters.
 *
 * A join to a table is written `column = ANY(ARRAY[value])`. PostgreSQL can then only look each row
 * up, in the order given. With a plain `=`, a plan that was prepared while the table was small
 * would go on reading all of it.
 */
import { hash } from "node:crypto";
import { quote } from "../names.js";
import { encodeArray, type ColumnType, type ValueOf } from "./arrays.js";

export type Parameter = string | number | boolean | Uint8Array | null;

/** PostgreSQL refuses an index entry of more than about 2,700 bytes. */
const LONGEST_KEY = 200;

export class Sql {
  constructor(
    private readonly texts: readonly string[],
    private readonly parts: (Sql | Parameter)[],
  ) {}

  /** Returns the text, and adds its parameters to `values`. */
  render(values: Parameter[]): string {
    let text = this.texts[0]!;
    this.parts.forEach((part, index) => {
      text += part instanceof Sql ? part.render(values) : `$${values.push(part)}`;
      text += this.texts[index + 1]!;
    });
    return text;
  }
}

export function sql(texts: TemplateStringsArray, ...parts: (Sql | Parameter)[]): Sql {
  return new Sql(texts, parts);
}

/** Only for text that is written in the source. */
export function raw(text: string): Sql {
  return new Sql([text], []);
}

export function joinSql(parts: Sql[], separator: string): Sql {
  return new Sql([...parts.map((_, index) => (index === 0 ? "" : separator)), ""], parts);
}

export function arrayOf<Type extends ColumnType>(type: Type, values: ValueOf<Type>[]): Sql {
  return new Sql(["", `::${type}[]`], [encodeArray(type, values)]);
}

export type Columns = Record<string, ColumnType>;
export type RowOf<Shape extends Columns> = { [Name in keyof Shape]: ValueOf<Shape[Name]> };

/** A table named `given`. Its column `n` numbers the rows from 1. */
export function given<const Shape extends Columns>(columns: Shape, rows: RowOf<Shape>[]): Sql {
  const arrays = Object.entries(columns).map(([name, type]) =>
    arrayOf(
      type,
      rows.map((row) => row[name] as ValueOf<ColumnType>),
    ),
  );
  const names = raw(Object.keys(columns).join(", "));
  return sql`unnest(${joinSql(arrays, ", ")}) WITH ORDINALITY AS given (${names}, n)`;
}

/** Sorts the result of a statement over `given` by the row that it answers. */
export function byGivenRow<Row extends { n: number }>(count: number, rows: Row[]): Row[][] {
  const groups = Array.from({ length: count }, (): Row[] => []);
  for (const row of rows) groups[row.n - 1]!.push(row);
  return groups;
}

/** Stands for a name of any length in an index. It cannot be turned back into the name. */
export function lookupKey(name: string): string {
  const quoted = quote(name);
  return quoted.length <= LONGEST_KEY ? quoted : `#${hash("sha256", quoted, "base64")}`;
}

/** Callers say "to the end" with Infinity. */
export function bounded(position: number): number {
  return Math.min(position, Number.MAX_SAFE_INTEGER);
}

/** A condition that lets the statement commit without waiting for a sync. */
export const WITHOUT_SYNC = raw("(SELECT set_config('synchronous_commit', 'off', true)) = 'off'");
