import { type ReactNode, memo, useState } from "react";
import type { ConversationMessage } from "../../client/index.js";
import { hrefWith } from "../lib/route.js";
import { useAction } from "../lib/use-action.js";
import { Problem } from "../ui/feedback.js";
import { IconButton } from "../ui/icon.js";
import type { Alternatives } from "./alternatives.js";
import { Attachment } from "./attachment.js";
import { useChat } from "./context.js";
import { MessageEditor } from "./message-editor.js";
import { Part } from "./part.js";

interface MessageProps {
  message: ConversationMessage;
  alternatives: Alternatives | undefined;
}

export const Message = memo(function Message({ message, alternatives }: MessageProps): ReactNode {
  const { id, role, status, text, contents, attachments } = message;
  const { regenerate } = useChat();
  const [isEditing, setEditing] = useState(false);
  const { run, isBusy, error } = useAction();
  if (isEditing) return <MessageEditor message={message} close={() => setEditing(false)} />;

  const isCutShort = status === "stopped" || status === "failed";
  const isReply = role === "assistant" && !contents.some(({ $type }) => $type === "functionCall");
  return (
    <article className={`message ${role}`} aria-label={role} data-status={status}>
      <div className="message-body">
        {contents.map((part, index) => (
          <Part key={index} part={part} isMarkdown={role === "assistant"} />
        ))}
        {attachments.map((file, index) => (
          <Attachment key={index} file={file} />
        ))}
      </div>
      <footer>
        {isCutShort && <b className={`badge ${status}`}>{status}</b>}
        {role === "user" && text && (
          <IconButton icon="edit" label="Edit" onClick={() => setEditing(true)} />
        )}
        {isReply && status !== "streaming" && (
          <IconButton
            icon="redo"
            label="Regenerate"
            disabled={isBusy}
            onClick={() => run(() => regenerate(id))}
          />
        )}
        {alternatives && <Switcher {...alternatives} />}
      </footer>
      <Problem error={error} />
    </article>
  );
});

function Switcher({ branchIds, index }: Alternatives): ReactNode {
  const step = (icon: "left" | "right", label: string, branch: string | undefined): ReactNode => (
    <IconButton
      icon={icon}
      label={label}
      disabled={!branch}
      onClick={() => location.assign(hrefWith({ branch, at: undefined }))}
    />
  );
  return (
    <span className="switcher">
      {step("left", "Previous branch", branchIds[index - 1])}
      {index + 1} / {branchIds.length}
      {step("right", "Next branch", branchIds[index + 1])}
    </span>
  );
}
