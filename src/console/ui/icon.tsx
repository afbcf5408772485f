import type { ComponentProps, ReactNode } from "react";

const PATHS = {
  agent: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5 8-4.5M12 12v9",
  attach: "M19 11l-7.5 7.5a4.5 4.5 0 01-6.5-6.5l8-8a3 3 0 014.5 4.5L10 16a1.5 1.5 0 01-2-2l6.5-6.5",
  branch: "M7 4v16M7 15c0-5 10-1 10-7V4",
  chart: "M5 20v-7M12 20V4M19 20V9",
  chat: "M4 5h16v11h-9l-4 4v-4H4z",
  check: "M5 12.5l4.5 4.5L19 7",
  close: "M6 6l12 12M18 6L6 18",
  edit: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  folder: "M3 6h7l2 2h9v11H3z",
  left: "M14 6l-6 6 6 6",
  list: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  logs: "M5 7l5 5-5 5M13 17h6",
  menu: "M4 7h16M4 12h16M4 17h16",
  panel: "M4 5h16v14H4zM14 5v14",
  plus: "M12 5v14M5 12h14",
  redo: "M19 12a7 7 0 11-2.5-5.4L19 9M19 4v5h-5",
  right: "M10 6l6 6-6 6",
  send: "M12 19V5M6 11l6-6 6 6",
  shield: "M12 3l7 3v6c0 4-3 7.5-7 9-4-1.5-7-5-7-9V6zM9 12l2 2 4-4",
  signOut: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  spark: "M12 4l2 6 6 2-6 2-2 6-2-6-6-2 6-2z",
  stop: "M7 7h10v10H7z",
  theme: "M20 14A8 8 0 1110 4a6.5 6.5 0 0010 10z",
  tool: "M13 3L5 14h6l-1 7 9-11h-6z",
  trash: "M5 7h14M9 7V4h6v3M7 7l1 13h8l1-13",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): ReactNode {
  return (
    <svg className="icon" viewBox="0 0 24 24" aria-hidden>
      <path d={PATHS[name]} />
    </svg>
  );
}

interface IconButtonProps extends ComponentProps<"button"> {
  icon: IconName;
  label: string;
}

export function IconButton({ icon, label, className = "", ...rest }: IconButtonProps): ReactNode {
  return (
    <button
      type="button"
      className={`icon-button ${className}`}
      title={label}
      aria-label={label}
      {...rest}
    >
      <Icon name={icon} />
    </button>
  );
}
