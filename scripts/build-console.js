/** Bundles src/console into dist/console, compressed as the server sends it. */
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const OUT = "dist/console";

const { outputFiles, metafile } = await build({
  entryPoints: ["main.tsx", "style.css", "index.html", "icon.svg"].map((n) => `src/console/${n}`),
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: OUT,
  format: "esm",
  bundle: true,
  minify: true,
  metafile: true,
  write: false,
});

mkdirSync(OUT, { recursive: true });
for (const { path, contents } of outputFiles) writeFileSync(`${path}.gz`, gzipSync(contents));

const folders = Object.keys(metafile.inputs).map(
  (file) => /^.*node_modules\/[^/]+/.exec(file)?.[0],
);
const notices = [...new Set(folders.filter(Boolean))].map(
  (folder) => `${folder.split("/").at(-1)}\n\n${readFileSync(`${folder}/LICENSE`, "utf8")}`,
);
writeFileSync(`${OUT}/LICENSES.txt`, notices.join("\n\n"));
