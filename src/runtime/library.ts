/** Everything of Dormer's that a bundle can import. It keeps nothing of any one conversation. */
export * from "../sdk/index.js";
export { createHandlers } from "./index.js";
