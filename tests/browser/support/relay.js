// A proxy that fails when a test tells it to.

import { createServer, request as forward } from "node:http";

import { listen } from "./servers.js";

/**
 * @typedef {"lose the answer" | {status: number, type: string, body: string}} Fault The gateway
 *   does the work and its answer is lost, or the gateway is not asked and this is the answer.
 */

/** What the gateway answers to a request that it refuses.
 * @param {number} status @param {string} code */
export const refusal = (status, code) => ({
  status,
  type: "application/problem+json",
  body: JSON.stringify({ status, code, detail: `refused as ${code}` }),
});

/** @param {import("node:test").TestContext} t @param {string} upstream */
export async function startRelay(t, upstream) {
  /** @type {Map<string, Fault[]>} */
  const faults = new Map();
  const server = createServer((request, response) => {
    const { method, headers, url = "" } = request;
    const fault = faults.get(url.split(/[/?]/)[2])?.shift();
    if (typeof fault === "object") {
      return response.writeHead(fault.status, { "content-type": fault.type }).end(fault.body);
    }
    const onward = forward(upstream + url, { method, headers, agent: false }, (answer) => {
      if (fault) return response.destroy();
      response.writeHead(answer.statusCode ?? 502, answer.headers);
      answer.on("error", () => response.destroy()).pipe(response);
    });
    response.on("close", () => onward.destroy());
    request.pipe(onward.on("error", () => response.destroy()));
  });
  t.after(() => server.close().closeAllConnections());
  return {
    url: `http://127.0.0.1:${await listen(server)}`,
    cut: () => server.closeAllConnections(),
    /** The next calls of `/jms/<route>` meet these, one each.
     * @param {string} route @param {Fault[]} next */
    fail: (route, ...next) => void faults.set(route, next),
  };
}
