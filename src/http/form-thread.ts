/** The thread that parses one large form. See upload.ts. */
import { parentPort, workerData } from "node:worker_threads";
import { type Form, fileOf } from "./form.js";

const upload = await fileOf(workerData as Form);
parentPort!.postMessage(upload, upload ? [upload.bytes.buffer] : []);
