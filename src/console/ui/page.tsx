import { type ReactNode, useEffect } from "react";
import { useShell } from "../shell/context.js";
import { IconButton } from "./icon.js";

interface HeaderProps {
  title: string;
  children?: ReactNode;
}

export function PageHeader({ title, children }: HeaderProps): ReactNode {
  const { openMenu } = useShell();
  useEffect(() => {
    document.title = `${title} · Dormer`;
  }, [title]);
  return (
    <header className="page-header">
      <IconButton className="narrow-only" icon="menu" label="Open the menu" onClick={openMenu} />
      <h1>{title}</h1>
      {children}
    </header>
  );
}

export function Page({ title, tools, children }: HeaderProps & { tools?: ReactNode }): ReactNode {
  return (
    <main className="page">
      <PageHeader title={title}>
        <div className="page-tools">{tools}</div>
      </PageHeader>
      <div className="page-body">{children}</div>
    </main>
  );
}

export function Card({ title, children }: HeaderProps): ReactNode {
  return (
    <section className="card" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}
