// The web servers around a gateway.

import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";

import { findProgram, Program } from "./processes.js";

/** @typedef {import("node:test").TestContext} Test */

/** The browser resolves this to loopback, but to the gateway it is a site like any other. */
export const SITE_HOST = "shop.test";

/** @param {import("node:http").Server} server */
export async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return /** @type {import("node:net").AddressInfo} */ (server.address()).port;
}

/**
 * Serves some pages and scripts, and returns its origin.
 * @param {Test} t
 * @param {Record<string, string>} files By path. Any other path is an empty page.
 */
export async function startSite(t, files = {}) {
  const server = createServer(({ url = "" }, response) => {
    response.setHeader("Content-Type", url.endsWith(".js") ? "text/javascript" : "text/html");
    response.end(files[url] ?? "<!doctype html><title>Shop</title>");
  });
  t.after(() => server.close().closeAllConnections());
  return `http://${SITE_HOST}:${await listen(server)}`;
}

/**
 * Runs nginx with a bare `proxy_pass`: no setting tunes it for streams.
 * @param {Test} t
 * @param {string} upstream
 */
export async function startProxy(t, upstream) {
  // nginx can't pick a port by itself.
  const placeholder = createServer();
  const port = await listen(placeholder);
  await once(placeholder.close(), "close");

  const program = await Program.create(t);
  const scratch = ["client_body", "proxy", "fastcgi", "scgi", "uwsgi"];
  await writeFile(
    join(program.directory, "nginx.conf"),
    `daemon off;
    master_process off;
    pid nginx.pid;
    error_log stderr;
    events {}
    http {
      access_log off;
      ${scratch.map((use) => `${use}_temp_path temp;`).join(" ")}
      server {
        listen 127.0.0.1:${port};
        location / { proxy_pass ${upstream}; }
      }
    }`,
  );
  const url = `http://127.0.0.1:${port}`;
  const answers = () => fetch(`${url}/healthz`).catch(() => undefined);
  const start = () =>
    program.start(findProgram("nginx"), ["-p", program.directory, "-c", "nginx.conf"], answers);
  await start();
  return { url, cut: () => program.stop("SIGKILL"), resume: start };
}
