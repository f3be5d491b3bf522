import assert from "node:assert/strict";
import { test } from "node:test";

import { until } from "../support/api.js";
import { refusal } from "../support/relay.js";
import { setUp } from "./setup.js";

/**
 * Collects from `topic/prices.*` in the background, and returns once it is listening.
 * @param {import("node:test").TestContext} t @param {import("jmsgate").Client} client
 * @param {import("jmsgate").SubscribeOptions} [options]
 */
async function collect(t, client, options) {
  const stopper = new AbortController();
  t.after(() => stopper.abort());
  /** @type {import("jmsgate").Message[]} */
  const messages = [];
  const state = { messages, opens: 0, texts: () => messages.map((message) => message.text()) };
  const all = { ...options, signal: stopper.signal, onOpen: () => state.opens++ };
  const done = (async () => {
    for await (const message of client.subscribe("topic/prices.*", all)) messages.push(message);
  })();
  await until(() => state.opens);
  return Object.assign(state, { done, stop: () => (stopper.abort(), done) });
}

test("cuts cause no gap and no repeat", async (t) => {
  const { client, api, relay } = await setUp(t);
  const seen = await collect(t, client);
  // These span many reads, so a cut can fall inside one.
  const texts = Array.from({ length: 60 }, (_, n) => `${n}\n\u2028${"€".repeat(n * 2000)}`);
  for (const [n, text] of texts.entries()) {
    if (n % 20 === 0) {
      relay.fail("events", refusal(503, "shutting-down"));
      relay.cut();
    }
    await api.send("topic/prices.eu", text);
    if (n % 20 === 10) await until(() => seen.opens > (n + 10) / 20);
  }
  await api.send("topic/prices.eu", "end");
  await until(() => seen.texts().includes("end"));
  assert.deepEqual(seen.texts(), [...texts, "end"]);
  await seen.stop();
});

test("a new subscription goes on from a message's cursor", async (t) => {
  const { client, api } = await setUp(t);
  const first = await collect(t, client);
  for (const n of [1, 2, 3, 4]) await api.send("topic/prices.eu", n, { properties: { n } });
  await until(() => first.messages.length);
  await first.stop();
  const second = await collect(t, client, { after: first.messages[0].cursor, selector: "n <> 3" });
  await until(() => second.texts().includes("4"));
  assert.deepEqual(second.texts(), ["2", "4"]);
});

test("a gap goes to onGap, or is thrown", async (t) => {
  const { client, api, gateway } = await setUp(t);
  /** @type {string[]} */
  const gaps = [];
  const tolerant = await collect(t, client, { onGap: (gap) => gaps.push(gap.code) });
  const thrown = assert.rejects((await collect(t, client)).done, { code: "cursor-expired" });
  await gateway.stop();
  await gateway.resume();
  await Promise.all([thrown, until(() => gaps.length)]);
  await api.send("topic/prices.eu", "after");
  await until(() => tolerant.messages.length);
  assert.deepEqual([gaps, tolerant.texts()], [["cursor-expired"], ["after"]]);
});

test("a mistake is thrown, not retried", async (t) => {
  const { client } = await setUp(t);
  const stream = client.subscribe("topic/a", { selector: "n = = 1" });
  await assert.rejects(stream.next(), { code: "bad-selector", position: 4 });
});
