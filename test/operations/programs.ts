/** Real nginx and a real S3 server on loopback, for the length of one test. */
import { chmodSync, mkdirSync } from "node:fs";
import { launch } from "../cli/processes.js";
import { freePort } from "../support/ports.js";
import { scratchFolder, writeFiles } from "../support/server.js";
import { until } from "../support/wire.js";

/** Static, and with the search for any others turned off. */
export const S3_CREDENTIALS = {
  AWS_ACCESS_KEY_ID: "testkey",
  AWS_SECRET_ACCESS_KEY: "testsecret",
  AWS_EC2_METADATA_DISABLED: "true",
  // The test's S3 has no TLS, and Litestream 0.5.10 fails if it inherits this variable.
  AWS_CA_BUNDLE: "",
};

function whenAnswering(url, running) {
  const answers = () =>
    fetch(url).then(
      ({ ok }) => ok,
      () => false,
    );
  return until(answers, () => `${url}. The program said: ${running.output}`);
}

/** It has one empty bucket, `backups`. `urlOf` gives the replica URL for a bucket and path. */
export async function startS3() {
  const folder = scratchFolder();
  mkdirSync(`${folder}/s3/backups`, { recursive: true });
  const address = `127.0.0.1:${await freePort()}`;
  const env = {
    HOME: folder,
    MINIO_ROOT_USER: S3_CREDENTIALS.AWS_ACCESS_KEY_ID,
    MINIO_ROOT_PASSWORD: S3_CREDENTIALS.AWS_SECRET_ACCESS_KEY,
    MINIO_UPDATE: "off",
    MINIO_BROWSER: "off",
    MINIO_CALLHOME_ENABLE: "off",
  };
  let minio;
  async function start() {
    minio = launch("minio", ["server", "--quiet", "--address", address, `${folder}/s3`], { env });
    await whenAnswering(`http://${address}/minio/health/cluster`, minio);
  }
  async function stop() {
    minio.signalGroup("SIGKILL");
    await minio.exit;
  }
  await start();
  const query = `endpoint=http://${address}&region=us-east-1&forcePathStyle=true`;
  return { start, stop, urlOf: (path = "backups/dormer") => `s3://${path}?${query}` };
}

/** `settings` go beside `proxy_pass`. All else is nginx's default, but for where it writes. */
export async function startNginx(upstream, settings = "") {
  const address = `127.0.0.1:${await freePort()}`;
  const folder = scratchFolder();
  // Started by root, its workers run as nobody.
  chmodSync(folder, 0o755);
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  writeFiles(folder, {
    "nginx.conf": `daemon off; user nobody nogroup; pid ${folder}/nginx.pid; error_log stderr; events {}
      http {
        access_log off;
        ${temporary.map((name) => `${name}_temp_path ${folder}/${name};`).join(" ")}
        server { listen ${address}; location / { proxy_pass ${upstream}; ${settings} } }
      }`,
  });
  const nginx = launch("nginx", ["-e", "stderr", "-p", folder, "-c", `${folder}/nginx.conf`]);
  const url = `http://${address}`;
  await whenAnswering(`${url}/health`, nginx);
  return Object.assign(nginx, { url });
}
