import type { ReactNode } from "react";
import type { MessageAttachment } from "../../client/index.js";
import { formatBytes } from "../lib/format.js";
import { useAction } from "../lib/use-action.js";
import { useLoad } from "../lib/use-load.js";
import { Problem } from "../ui/feedback.js";
import { Icon } from "../ui/icon.js";
import { useChat } from "./context.js";

export function Attachment({ file }: { file: MessageAttachment }): ReactNode {
  const { client, scope } = useChat();
  const { run, error } = useAction();
  const signedUrl = async (): Promise<string> =>
    (await client.getContentUrl(scope.sessionId, scope.branchId, file.contentId)).url;
  const isImage = file.contentType?.startsWith("image/");
  const image = useLoad(async () => (isImage ? signedUrl() : undefined), [file.contentId]);

  // Signed at the click, since a URL signed earlier may have expired.
  async function download(): Promise<void> {
    const link = { href: await signedUrl(), download: file.name };
    Object.assign(document.createElement("a"), link).click();
  }

  return (
    <div className="attachment">
      {image.data && <img src={image.data} alt={file.name} loading="lazy" />}
      <button title="Download" onClick={() => run(download)}>
        <Icon name="file" />
        <span className="clip">{file.name}</span>
        <span className="muted">{formatBytes(file.sizeBytes)}</span>
      </button>
      <Problem error={error} />
    </div>
  );
}
