import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { until } from "../support/api.js";
import { refusal } from "../support/relay.js";
import { setUp } from "./setup.js";

const JOBS = "queue/jobs";

test("each message is handled once, with no more at a time than asked for", async (t) => {
  const { api, work } = await setUp(t);
  const texts = Array.from({ length: 20 }, (_, n) => `job ${n}`);
  await api.sendAll(texts.map((body) => ({ destination: JOBS, body })));
  /** @type {string[]} */
  const seen = [];
  let mayEnd = false;
  const handler = (/** @type {import("jmsgate").Message} */ message) => {
    seen.push(message.text());
    return until(() => mayEnd);
  };
  const worker = work(handler, { concurrency: 3 });
  await until(() => seen.length >= 3);
  assert.equal((await api.describe(JOBS)).leased, 3);
  mayEnd = true;
  await until(() => seen.length === texts.length);
  await worker.stop();
  assert.deepEqual([seen, worker.errors, await api.bodies(JOBS)], [texts, [], []]);
});

test("a handler that throws gets the message again", async (t) => {
  const { api, work } = await setUp(t);
  await api.send(JOBS, "flaky");
  const worker = work(({ deliveryCount }) => assert.equal(deliveryCount, 2, "not yet"), {
    lease: "1h",
  });
  await until(async () => (await api.describe(JOBS)).acked === 1);
  await worker.stop();
  assert.deepEqual(
    worker.errors.map((error) => error.actual),
    [1],
  );
});

test("the lease is extended while the handler runs", async (t) => {
  const { api, work } = await setUp(t);
  await api.send(JOBS, "slow");
  const worker = work(() => sleep(7000), { lease: "3s", concurrency: 2 });
  await until(async () => (await api.describe(JOBS)).acked === 1);
  await worker.stop();
  assert.deepEqual([(await api.describe(JOBS)).redelivered, worker.errors], [0, []]);
});

test("a lost lease aborts the handler", async (t) => {
  const { api, work } = await setUp(t);
  await api.send(JOBS, "taken away");
  const worker = work(
    async ({ receipt }, { signal }) => {
      await api.call("POST", "reject", { address: receipt });
      await until(() => signal.aborted);
      signal.throwIfAborted();
    },
    { lease: "3s" },
  );
  await until(() => worker.errors.length);
  await worker.stop();
  assert.equal(worker.errors[0].code, "lease-lost");
});

test("a stop finishes work or hands it back uncounted", async (t) => {
  const { api, work } = await setUp(t);
  await api.sendAll(["finish", "hand back", "wait"].map((body) => ({ destination: JOBS, body })));
  let started = 0;
  const worker = work(
    async (message, { signal }) => {
      started++;
      await once(signal, "abort");
      if (message.text() === "hand back") signal.throwIfAborted();
    },
    { concurrency: 2, lease: "1h" },
  );
  await until(() => started === 2);
  await worker.stop();
  const next = await api.take(JOBS);
  assert.deepEqual([next.text(), next.deliveryCount], ["hand back", 1]);
  assert.deepEqual([await api.bodies(JOBS), started, worker.errors], [["wait"], 2, []]);
});

test("lost answers repeat neither the work nor the reply", async (t) => {
  const { api, relay, work } = await setUp(t);
  relay.fail("consumption", refusal(503, "broker-unavailable"));
  relay.fail("reply", "lose the answer");
  relay.fail("ack", "lose the answer");
  await api.send(JOBS, "asks", { replyTo: "queue/replies" });
  await api.send(JOBS, "tells");
  let handled = 0;
  const worker = work(() => `reply ${++handled}`);
  await until(() => handled === 2);
  await worker.stop();
  assert.deepEqual([await api.bodies("queue/replies"), await api.bodies(JOBS)], [["reply 1"], []]);
  assert.deepEqual(
    worker.errors.map(({ code }) => code),
    ["broker-unavailable"],
  );
});

test("a reply that nobody waits for is no error", async (t) => {
  const { api, work } = await setUp(t);
  await assert.rejects(api.request(JOBS, "", { timeout: 50, ttl: "1h" }), {
    code: "reply-timeout",
  });
  const worker = work(() => "late");
  await until(async () => (await api.describe(JOBS)).acked === 1);
  await worker.stop();
  assert.deepEqual(worker.errors, []);
});

test("a worker outlasts a restart, but not a mistake", async (t) => {
  const { api, client, gateway, work } = await setUp(t);
  await assert.rejects(
    client.work(JOBS, () => {}, { selector: "=" }),
    { code: "bad-selector" },
  );
  const worker = work(() => "here");
  await gateway.stop();
  await until(() => worker.errors.length);
  await gateway.resume();
  assert.equal((await api.request(JOBS, "", { timeout: "1m" })).text(), "here");
  await worker.stop();
});
