import { sendFile } from "../download.js";
import { readUpload } from "../upload.js";
import { BRANCH, route } from "./route.js";

export const contentRoutes = [
  route({
    method: "POST",
    path: `${BRANCH}/content`,
    access: "owner",
    summary: "Upload a file, as the multipart field file",
    status: 201,
    async handle({ engine, address, incoming }) {
      // Checked first, so that nobody else can make the server hold a large body.
      await engine.sessions.requireBranch(address.principal, address.sessionId, address.branchId);
      const { name, type, bytes } = await readUpload(incoming);
      return engine.contents.upload(address, name, type, bytes);
    },
  }),
  route({
    method: "GET",
    path: `${BRANCH}/content`,
    access: "owner",
    summary: "List a branch's files",
    handle: ({ engine, address }) => engine.contents.list(address),
  }),
  route({
    method: "GET",
    path: `${BRANCH}/content/:id`,
    access: "owner",
    summary: "Download a file",
    handle: async ({ engine, address, id, outgoing }) =>
      sendFile(outgoing, engine.contents, await engine.contents.find(address, id)),
  }),
  route({
    method: "DELETE",
    path: `${BRANCH}/content/:id`,
    access: "owner",
    summary: "Delete a file",
    status: 204,
    handle: ({ engine, address, id }) => engine.contents.delete(address, id),
  }),
  route({
    method: "POST",
    path: `${BRANCH}/content/:id/url`,
    access: "owner",
    summary: "Make a short-lived link to a file",
    handle: ({ engine, address, id }) => engine.contents.sign(address, id),
  }),
  route({
    method: "GET",
    path: "/content/:token",
    access: "public",
    summary: "Download a file by a signed link",
    async handle({ engine, id, outgoing }) {
      const file = await engine.contents.findSigned(id);
      await sendFile(outgoing, engine.contents, file, { mayBeCached: true });
    },
  }),
];
