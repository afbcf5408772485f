import { type ReactNode, type SubmitEvent, useState } from "react";
import type { ConversationMessage } from "../../client/index.js";
import { useAction } from "../lib/use-action.js";
import { Problem } from "../ui/feedback.js";
import { TextBox } from "../ui/text-box.js";
import { useChat } from "./context.js";

interface EditorProps {
  message: ConversationMessage;
  close: () => void;
}

export function MessageEditor({ message, close }: EditorProps): ReactNode {
  const { edit } = useChat();
  const [text, setText] = useState(message.text);
  const { run, isBusy, error } = useAction();
  const canSend = text.trim() !== "" && !isBusy;

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    if (canSend) run(() => edit(message.id, text).then(close));
  }

  return (
    <form className="card" onSubmit={submit} onKeyDown={({ key }) => key === "Escape" && close()}>
      <TextBox aria-label="Edited message" autoFocus value={text} onText={setText} />
      <Problem error={error} />
      <div className="row">
        <span className="muted grow">This starts a branch, with the state as it was here.</span>
        <button type="button" onClick={close}>
          Cancel
        </button>
        <button className="primary" disabled={!canSend}>
          Send again
        </button>
      </div>
    </form>
  );
}
