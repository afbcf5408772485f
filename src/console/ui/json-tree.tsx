/** JSON of any size: only what is unfolded is drawn, a page at a time. */
import { type ReactNode, useState } from "react";
import { plural } from "../lib/format.js";
import { Paged } from "./paged.js";

const UNFOLDED_LEVELS = 2;
const UNFOLDED_ENTRIES = 20;

export function JsonTree({ value }: { value: unknown }): ReactNode {
  return (
    <div className="json">
      {hasEntries(value) ? <Entries value={value} level={0} /> : <Leaf value={value} />}
    </div>
  );
}

function hasEntries(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && Object.keys(value).length > 0;
}

function Leaf({ value }: { value: unknown }): ReactNode {
  return <span className={`json-${typeof value}`}>{JSON.stringify(value)}</span>;
}

interface NodeProps {
  value: Record<string, unknown>;
  level: number;
}

function Entries({ value, level }: NodeProps): ReactNode {
  return (
    <Paged items={Object.keys(value)}>
      {(key) =>
        hasEntries(value[key]) ? (
          <Fold key={key} name={key} value={value[key]} level={level} />
        ) : (
          <div key={key}>
            <span className="json-key">{key}</span> <Leaf value={value[key]} />
          </div>
        )
      }
    </Paged>
  );
}

function Fold({ name, value, level }: NodeProps & { name: string }): ReactNode {
  const size = Object.keys(value).length;
  const [isOpen, setOpen] = useState(level < UNFOLDED_LEVELS && size <= UNFOLDED_ENTRIES);
  return (
    <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span className="json-key">{name}</span>{" "}
        <span className="muted">{plural(size, Array.isArray(value) ? "item" : "key")}</span>
      </summary>
      <div className="json-children">{isOpen && <Entries value={value} level={level + 1} />}</div>
    </details>
  );
}
