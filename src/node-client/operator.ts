/** `dormer/operator` in Node. */
import "./index.js";

export * from "../operator/index.js";
