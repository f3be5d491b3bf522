import { Client } from "../../../clients/js/jmsgate.js";
import { Api } from "../support/api.js";
import { startGateway } from "../support/gateway.js";
import { startRelay } from "../support/relay.js";

/**
 * `client` goes through the relay, and `api` straight to the gateway.
 * @param {import("node:test").TestContext} t
 */
export async function setUp(t) {
  const gateway = await startGateway(t);
  const relay = await startRelay(t, gateway.url);
  const [client, api] = [new Client(relay.url), new Api(gateway.url)];
  return {
    gateway,
    relay,
    client,
    api,
    /**
     * Starts a worker on `queue/jobs`, which `stop` ends.
     * @param {import("jmsgate").Handler} handler @param {import("jmsgate").WorkOptions} [options]
     */
    work(handler, options) {
      const stopper = new AbortController();
      /** @type {any[]} */
      const errors = [];
      const onError = (/** @type {unknown} */ error) => errors.push(error);
      const done = client.work("queue/jobs", handler, {
        ...options,
        onError,
        signal: stopper.signal,
      });
      t.after(() => stopper.abort());
      return { errors, stop: () => (stopper.abort(), done) };
    },
  };
}
