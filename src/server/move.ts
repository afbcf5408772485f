/** What `dormer move` needs, which may not reach into the store itself. */
export { moveStore, type MoveProgress } from "../store/move/index.js";
