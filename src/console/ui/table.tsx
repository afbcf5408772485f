import type { ReactNode } from "react";

interface TableProps<Row> {
  rows: readonly Row[];
  /** Each is a heading, and what to show under it. */
  columns: [heading: string, cell: (row: Row) => ReactNode][];
}

export function Table<Row>({ rows, columns }: TableProps<Row>): ReactNode {
  return (
    <div className="table">
      <table>
        <thead>
          <tr>
            {columns.map(([heading]) => (
              <th key={heading}>{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {columns.map(([heading, cell]) => (
                <td key={heading}>{cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
