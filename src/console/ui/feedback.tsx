/** What is shown in place of content that is missing, late or broken. */
import { Component, type ReactNode } from "react";
import type { Loading } from "../lib/use-load.js";
import { Icon, type IconName } from "./icon.js";

interface EmptyProps {
  icon: IconName;
  title: string;
  children?: ReactNode;
}

export function Empty({ icon, title, children }: EmptyProps): ReactNode {
  return (
    <div className="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      <div>{children}</div>
    </div>
  );
}

interface ProblemProps {
  error: { message?: string; type?: string } | undefined;
  retry?: () => void;
}

export function Problem({ error, retry }: ProblemProps): ReactNode {
  if (!error) return null;
  return (
    <div className="problem" role="alert">
      <span>
        {error.type && <strong>{error.type}: </strong>}
        {error.message}
      </span>
      {retry && <button onClick={retry}>Try again</button>}
    </div>
  );
}

export function Pending(): ReactNode {
  return <p className="pending">Loading…</p>;
}

interface LoadedProps<Data> {
  from: Loading<Data>;
  children: (data: Data) => ReactNode;
}

export function Loaded<Data>({ from, children }: LoadedProps<Data>): ReactNode {
  const { data, error, reload } = from;
  return (
    <>
      <Problem error={error} retry={reload} />
      {data === undefined ? !error && <Pending /> : children(data)}
    </>
  );
}

/** Keeps one thing that cannot be drawn from taking the rest of the page with it. */
export class Boundary extends Component<{ fallback: ReactNode; children: ReactNode }> {
  override state = { hasFailed: false };

  static getDerivedStateFromError(): { hasFailed: boolean } {
    return { hasFailed: true };
  }

  override render(): ReactNode {
    return this.state.hasFailed ? this.props.fallback : this.props.children;
  }
}
