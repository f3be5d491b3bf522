// The gateway's public API, as the signed-in user.

import { Client, GatewayError } from "../jmsgate.js";

/**
 * @typedef {{address: string, subscription?: string}} Source
 * @typedef {{version: string, broker: string, features: string[]}} Capabilities
 * @typedef {{maxDeliveries: number, retryBackoff: {initial: string, factor: number, max: string},
 *   deadLetterTo: string | null, deadLetterExpired: boolean, maxMessages: number | null,
 *   maxBytes: number | null}} Settings
 * @typedef {Source & {selector?: string, settings: Settings, subscriptions?: Destination[]}
 *   & Record<"ready" | "leased" | "delayed" | "bytes" | "waiting" | "oldestAgeMs", number>
 *   & Record<"sent" | "acked" | "redelivered" | "expired" | "deadLettered", number>} Destination
 * @typedef {import("../jmsgate.js").Message & {state?: string, leaseEnds?: string}} Message
 * @typedef {import("../jmsgate.js").Call} Call
 */

const TOKEN_KEY = `jmsgate token for ${location.pathname}`;

export const session = {
  onRefused: () => {},
  /** It ends with the tab. */
  get token() {
    return sessionStorage.getItem(TOKEN_KEY) ?? "";
  },
  set token(token) {
    if (token) sessionStorage.setItem(TOKEN_KEY, token);
    else sessionStorage.removeItem(TOKEN_KEY);
    known = undefined;
  },
};

/** It never retries, since the user is there to see what failed. @param {() => string} token */
export const connect = (token) => new Client(new URL(".", location.href), { token, retryFor: 0 });
export const client = connect(() => session.token);

/** @type {Capabilities | undefined} */
let known;

/** @returns {Promise<Capabilities>} */
export const capabilities = async () => (known ??= (await call("GET", "capabilities")).json);
export const brokerName = () => known?.broker;
/** @param {string} feature */
export const supports = (feature) => known?.features.includes(feature) ?? false;

/** @param {unknown} error @param {string} code */
export const failedWith = (error, code) => error instanceof GatewayError && error.code === code;

/** @param {string} method @param {string} route @param {Call} [options] */
export async function call(method, route, options) {
  try {
    return await client.call(method, route, options);
  } catch (error) {
    if (failedWith(error, "unauthenticated")) session.onRefused();
    throw error;
  }
}

/**
 * Calls a route on a destination, and returns its JSON.
 * @param {string} method @param {string} route @param {Source} source @param {Call} [options]
 */
export async function callOn(method, route, { address, subscription }, options = {}) {
  const query = { subscription, ...options.query };
  return (await call(method, route, { ...options, address, query })).json;
}
