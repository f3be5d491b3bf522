// Sends COUNT messages of BYTES to URL, works them off, and prints the seconds that each took.

import { randomBytes } from "node:crypto";
import { Client } from "../../clients/js/jmsgate.js";

const [url, size, count] = process.argv.slice(2);
const [client, body, done] = [new Client(url), randomBytes(Number(size)), new AbortController()];
let left = Number(count);

/** @param {import("../../clients/js/jmsgate.js").Message} message */
function handle(message) {
  if (!body.equals(message.bytes())) throw new Error("a body has changed");
  if (--left === 0) done.abort();
}

const began = performance.now();
for (let number = 0; number < Number(count); number++) await client.send("queue/q", body);
const sent = performance.now();
await client.work("queue/q", handle, { signal: done.signal });
console.log((sent - began) / 1000, (performance.now() - sent) / 1000);
