import { type ReactNode, useState } from "react";
import { Icon, type IconName } from "./icon.js";

interface StepProps {
  icon: IconName;
  title: string;
  hint: ReactNode;
  children: ReactNode;
}

/** One line that unfolds. What is inside is neither drawn nor loaded until then. */
export function Step({ icon, title, hint, children }: StepProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className={`step ${icon}`} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name={icon} />
        <strong>{title}</strong>
        <span>{!isOpen && hint}</span>
      </summary>
      {isOpen && <div>{children}</div>}
    </details>
  );
}
