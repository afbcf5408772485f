import type { ComponentProps, KeyboardEvent, ReactNode } from "react";

interface TextBoxProps extends ComponentProps<"textarea"> {
  onText: (text: string) => void;
}

/** It grows with its text. Enter submits its form, and Shift+Enter starts a line. */
export function TextBox({ onText, ...rest }: TextBoxProps): ReactNode {
  return (
    <textarea
      rows={1}
      dir="auto"
      onChange={({ target }) => onText(target.value)}
      onKeyDown={submitOnEnter}
      {...rest}
    />
  );
}

function submitOnEnter(event: KeyboardEvent<HTMLTextAreaElement>): void {
  // In an input method, Enter picks a word.
  if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
  event.preventDefault();
  event.currentTarget.form?.requestSubmit();
}
