import { type ReactNode, type SubmitEvent, useEffect, useRef, useState } from "react";
import { useAction } from "../lib/use-action.js";
import { Problem } from "../ui/feedback.js";
import { Icon, IconButton } from "../ui/icon.js";
import { TextBox } from "../ui/text-box.js";

interface ComposerProps {
  sessionId: string | undefined;
  placeholder: string;
  send: (text: string, files: File[]) => Promise<void>;
  /** Given while there is a turn to stop. */
  stop: (() => Promise<void>) | undefined;
}

export function Composer({ sessionId, placeholder, send, stop }: ComposerProps): ReactNode {
  const [text, setText] = useState("");
  const [files, setFiles] = useState<File[]>([]);
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const { run, isBusy, error } = useAction();
  const isEmpty = text.trim() === "" && files.length === 0;
  const attach = (more: FileList | null): void => setFiles([...files, ...(more ?? [])]);
  useEffect(() => box.current?.focus(), [sessionId]);

  function submit(event: SubmitEvent): void {
    event.preventDefault();
    if (isEmpty) return;
    setText("");
    setFiles([]);
    run(() =>
      send(text, files).catch((error: unknown) => {
        // What was not sent comes back, in front of anything written since.
        setText((since) => [text, since].filter(Boolean).join("\n"));
        setFiles((since) => [...files, ...since]);
        throw error;
      }),
    );
  }

  return (
    <form
      className="composer"
      onSubmit={submit}
      onKeyDown={({ key }) => key === "Escape" && stop && run(stop)}
    >
      <Problem error={error} />
      {isBusy && <p className="pending">Sending…</p>}
      <ChosenFiles files={files} onChange={setFiles} />
      <div className="composer-box">
        <IconButton icon="attach" label="Attach files" onClick={() => picker.current?.click()} />
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            attach(target.files);
            target.value = "";
          }}
        />
        <TextBox
          ref={box}
          aria-label="Message"
          placeholder={placeholder}
          value={text}
          onText={setText}
          onPaste={({ clipboardData }) => attach(clipboardData.files)}
        />
        {stop && <IconButton className="stop" icon="stop" label="Stop" onClick={() => run(stop)} />}
        <IconButton className="primary" type="submit" icon="send" label="Send" disabled={isEmpty} />
      </div>
    </form>
  );
}

interface ChosenFilesProps {
  files: File[];
  onChange: (files: File[]) => void;
}

function ChosenFiles({ files, onChange }: ChosenFilesProps): ReactNode {
  if (files.length === 0) return null;
  return (
    <div className="row">
      {files.map((file, index) => (
        <button
          key={index}
          type="button"
          title="Remove"
          onClick={() => onChange(files.toSpliced(index, 1))}
        >
          <span className="clip">{file.name}</span> <Icon name="close" />
        </button>
      ))}
    </div>
  );
}
