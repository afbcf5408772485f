/** Reads an uploaded file. A large form is parsed in another thread, so that it holds nobody up. */
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { Worker } from "node:worker_threads";
import { MAX_FILE_BYTES } from "../engine/door/files.js";
import { OneAtATime } from "../protocol/one-at-a-time.js";
import { packagePath } from "../system/launch.js";
import { readBytes } from "./body.js";
import { type Form, type Upload, fileOf } from "./form.js";
import { HttpError } from "./problem.js";

const FORM_OVERHEAD_BYTES = 64 * 1024;
/** Up to this size it takes a few milliseconds, which is much less than starting a thread. */
const SMALL_FORM_BYTES = 2 * 2 ** 20;

/** Each takes several times its size in memory. */
const largeForms = new OneAtATime();

export async function readUpload(request: IncomingMessage): Promise<Upload> {
  const body = await readBytes(request, MAX_FILE_BYTES + FORM_OVERHEAD_BYTES);
  const form = { body, contentType: request.headers["content-type"] ?? "" };
  const isSmall = body.length <= SMALL_FORM_BYTES;
  const upload = await (isSmall ? fileOf(form) : largeForms.run(() => parseInThread(form)));
  if (upload) return upload;
  const message = 'Send the file as multipart/form-data, in a field named "file".';
  throw new HttpError(400, "InvalidUpload", message);
}

async function parseInThread(form: Form): Promise<Upload | undefined> {
  const thread = new Worker(packagePath("dist/http/form-thread.js"), {
    workerData: form,
    transferList: [form.body.buffer],
    execArgv: [],
    // The default reserves 512 MB, which would count against a bound on the server's memory.
    resourceLimits: { codeRangeSizeMb: 16 },
  });
  try {
    const [upload] = (await once(thread, "message")) as [Upload | undefined];
    return upload;
  } finally {
    await thread.terminate();
  }
}
