import { type ReactNode, useState } from "react";

const PAGE = 100;

interface PagedProps<Item> {
  items: Item[];
  children: (item: Item, index: number) => ReactNode;
}

/** Draws the first of a list that may be long, and more when asked. */
export function Paged<Item>({ items, children }: PagedProps<Item>): ReactNode {
  const [shown, setShown] = useState(PAGE);
  return (
    <>
      {items.slice(0, shown).map(children)}
      {items.length > shown && (
        <button className="link" onClick={() => setShown(shown * 2)}>
          {(items.length - shown).toLocaleString()} more
        </button>
      )}
    </>
  );
}
