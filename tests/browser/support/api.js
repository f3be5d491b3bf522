// Sets up and checks a gateway's state.

import { setTimeout as sleep } from "node:timers/promises";

import { Client, toMessage } from "../../../clients/js/jmsgate.js";
import { PATIENCE_MS } from "./processes.js";

export const TOKEN = "a-secret-for-tests-0123456789abcdef";
/** The config of a gateway on which only `TOKEN` may do anything. */
export const GUARDED = `
[[token]]
name = "tests"
secret = "${TOKEN}"
send = ["queue/>", "topic/>"]
receive = ["queue/>", "topic/>"]
manage = ["queue/>", "topic/>"]`;

/** @param {() => unknown} holds */
export async function until(holds) {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`this never held: ${holds}`);
    await sleep(25);
  }
}

export class Api extends Client {
  /** @param {string} address @returns {Promise<import("jmsgate").Message[]>} */
  async browse(address) {
    const { json } = await this.call("GET", "browse", { address, query: { max: 1000 } });
    return json.messages.map(toMessage);
  }

  /** @param {string} address */
  async bodies(address) {
    return (await this.browse(address)).map((message) => message.text());
  }

  /** @param {string} address */
  async describe(address) {
    return (await this.call("GET", "destinations", { address })).json;
  }

  /** @param {string} address @param {string} [lease] */
  async take(address, lease) {
    const { json } = await this.call("POST", "consumption", { address, query: { max: 1, lease } });
    return toMessage(json.messages[0]);
  }

  /** Makes the next message a dead letter. @param {string} address @param {string} reason */
  async reject(address, reason) {
    const { receipt } = await this.take(address, "1m");
    await this.call("POST", "reject", { address: receipt, query: { reason } });
  }

  /** Sends all these envelopes at once. @param {object[]} send */
  async sendAll(send) {
    await this.call("POST", "transaction", { body: JSON.stringify({ send }) });
  }
}
