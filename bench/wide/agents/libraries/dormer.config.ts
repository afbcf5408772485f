import { defineAgent } from "dormer/config";

export default defineAgent({ id: "libraries" });
