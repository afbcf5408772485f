import type { Content } from "../protocol/resources.js";
import type { AgentError } from "./errors.js";
import type { AgentHttpApi } from "./http/api.js";
import { MAIN_BRANCH, type Scope } from "./http/paths.js";
import { retrying } from "./retry.js";

/** A `File` or `Blob` to upload, or a file that the branch already has. */
export type AttachmentSource = Blob | Pick<Content, "contentId">;

/** Resolves with the `contentId` of each. One at a time, since a page has few connections. */
export async function uploadAttachments(
  api: AgentHttpApi,
  { sessionId, branchId }: Scope,
  files: AttachmentSource[],
  deadline: number,
  signal: AbortSignal | undefined,
): Promise<string[]> {
  async function upload(file: Blob): Promise<Content> {
    const send = (): Promise<Content> =>
      retrying(
        () => api.uploadContent(sessionId, branchId, file, undefined, { signal }),
        deadline,
        signal,
      );
    try {
      return await send();
    } catch (error) {
      if (!(error as AgentError).is("SessionNotFound") || branchId !== MAIN_BRANCH) throw error;
      // The input would create its session. If this fails, the upload says why.
      await api.createSession({ sessionId }).catch(() => {});
      return send();
    }
  }

  const ids: string[] = [];
  for (const file of files) {
    ids.push((file as Partial<Content>).contentId ?? (await upload(file as Blob)).contentId);
  }
  return ids;
}
