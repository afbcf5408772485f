export interface Form {
  body: Uint8Array<ArrayBuffer>;
  contentType: string;
}

export interface Upload {
  name: string;
  type: string;
  bytes: Uint8Array<ArrayBuffer>;
}

/** Resolves with nothing if it is not a multipart form with a file in the field `file`. */
export async function fileOf({ body, contentType }: Form): Promise<Upload | undefined> {
  const headers = { "content-type": contentType };
  const form = await new Response(body, { headers }).formData().catch(() => undefined);
  const file = form?.get("file");
  if (!(file instanceof Blob)) return undefined;
  return { name: file.name, type: file.type, bytes: new Uint8Array(await file.arrayBuffer()) };
}
