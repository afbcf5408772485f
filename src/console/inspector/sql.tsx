import { type ReactNode, type SubmitEvent, useState } from "react";
import type { CubbySummary, QueryResult, Scope } from "../../client/index.js";
import { plural } from "../lib/format.js";
import { useLoad } from "../lib/use-load.js";
import { useShell } from "../shell/context.js";
import { Empty, Loaded, Problem } from "../ui/feedback.js";
import { Table } from "../ui/table.js";
import { TextBox } from "../ui/text-box.js";
import type { PanelProps } from "./panel.js";

type Row = QueryResult["rows"][number];

const SHOWN_ROWS = 500;
const LIST_TABLES =
  "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'";

export function SqlPanel({ scope }: PanelProps): ReactNode {
  const { client } = useShell();
  const loading = useLoad(() => client.listCubbies(scope.agentId), []);
  return <Loaded from={loading}>{(cubbies) => <Cubbies {...{ scope, cubbies }} />}</Loaded>;
}

function Cubbies({ scope, cubbies }: { scope: Scope; cubbies: CubbySummary[] }): ReactNode {
  const [alias, setAlias] = useState(cubbies[0]?.alias);
  if (!alias) {
    return (
      <Empty icon="list" title="This agent has no cubbies">
        A cubby is a SQLite database. Declare one in <code>dormer.config.ts</code>.
      </Empty>
    );
  }
  return (
    <>
      <select aria-label="Cubby" value={alias} onChange={({ target }) => setAlias(target.value)}>
        {cubbies.map((cubby) => (
          <option key={cubby.alias} value={cubby.alias}>
            {cubby.alias} (one for each {cubby.scope})
          </option>
        ))}
      </select>
      <Query key={alias} scope={scope} alias={alias} />
    </>
  );
}

function Query({ scope, alias }: { scope: Scope; alias: string }): ReactNode {
  const { client } = useShell();
  const [text, setText] = useState(LIST_TABLES);
  const [asked, setAsked] = useState({ sql: LIST_TABLES });
  const tables = useLoad(() => client.queryCubby(scope, alias, LIST_TABLES), [scope]);
  const result = useLoad(() => client.queryCubby(scope, alias, asked.sql), [scope, asked]);

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    setAsked({ sql: text });
  }

  function browse(table: string): void {
    const sql = `SELECT * FROM "${table.replaceAll('"', '""')}" LIMIT 100`;
    setText(sql);
    setAsked({ sql });
  }

  return (
    <>
      <form className="stack" onSubmit={submit}>
        <TextBox className="code" aria-label="SQL" required value={text} onText={setText} />
        <div className="row">
          <button className="primary">Run</button>
          {tables.data?.rows.map(({ name }, index) => (
            <button key={index} type="button" onClick={() => browse(name as string)}>
              {name as string}
            </button>
          ))}
        </div>
      </form>
      {result.error ? <Problem error={result.error} /> : result.data && <Rows {...result.data} />}
    </>
  );
}

function Rows({ rows }: QueryResult): ReactNode {
  const names = Object.keys(rows[0] ?? {});
  return (
    <>
      {rows.length > 0 && (
        <Table<Row>
          rows={rows.slice(0, SHOWN_ROWS)}
          columns={names.map((name) => [name, (row) => <Cell value={row[name]!} />])}
        />
      )}
      <p className="muted">
        {plural(rows.length, "row")}
        {rows.length > SHOWN_ROWS && `, the first ${SHOWN_ROWS} shown`}. This view only reads.
      </p>
    </>
  );
}

function Cell({ value }: { value: Row[string] }): ReactNode {
  if (value === null) return <span className="muted">NULL</span>;
  if (typeof value !== "object") return value;
  return "blob" in value ? <span className="muted">BLOB</span> : Object.values(value)[0];
}
