import assert from "node:assert/strict";
import { test } from "node:test";

import { Client, Reply } from "../../../clients/js/jmsgate.js";
import { GUARDED, TOKEN } from "../support/api.js";
import { startGateway } from "../support/gateway.js";
import { refusal } from "../support/relay.js";
import { setUp } from "./setup.js";

const WITHOUT_KEYS = { status: 200, type: "application/json", body: '{"features":[]}' };

test("text, JSON and bytes arrive as they were sent", async (t) => {
  const { client, api } = await setUp(t);
  const address = "queue/eu/a b%2F+é";
  const bytes = Uint8Array.from({ length: 20_000 }, (_, n) => n);
  const headers = { priority: 9, type: "100% é", correlationId: "c", properties: { n: 5, s: "é" } };
  const { id } = await client.send(address, "\uFEFFa\r\n€", { ...headers, ttl: "1h" });
  const bodies = [
    { a: [1] },
    bytes.subarray(1),
    new Blob(["<a/>"], { type: "text/xml" }),
    undefined,
  ];
  for (const body of bodies) await client.send(address, body);

  const [text, json, binary, blob, none] = await api.browse(address);
  assert.deepEqual({ ...text }, { ...text, ...headers, id, destination: address });
  assert.equal(Math.round((Date.parse(text.expires ?? "") - Date.parse(text.timestamp)) / 6e4), 60);
  assert.equal(text.text(), "\uFEFFa\r\n€");
  assert.deepEqual([json.json(), json.contentType], [{ a: [1] }, "application/json"]);
  assert.deepEqual([binary.bytes(), binary.messageType], [bytes.subarray(1), "bytes"]);
  assert.deepEqual([blob.text(), blob.contentType], ["<a/>", "text/xml"]);
  assert.equal(none.messageType, "message");
});

test("a large body gets the same headers as a small one", async (t) => {
  const { client, api } = await setUp(t);
  const odd = "50%25 +&=\r\né";
  const traceparent = `00-${"1".repeat(32)}-${"2".repeat(16)}-01`;
  const all = { priority: 0, persistent: false, type: odd, group: odd, correlationId: odd };
  const choices = [
    {},
    { ...all, traceparent, replyTo: "queue/50%25 +", properties: { [odd]: odd, n: { long: 3 } } },
    { contentType: "application/vnd.jms.envelope+json" },
    { contentType: "text/csv", properties: { long: "é".repeat(20_000) } },
    Object({ type: null, group: "", id: "only received" }),
  ];
  /** @type {((size: number) => unknown)[]} */
  const bodies = [(n) => "é".repeat(n), (n) => ["é".repeat(n)], (n) => new Uint8Array(n).fill(255)];
  for (const [n, [headers, make]] of choices.flatMap((c) => bodies.map((b) => [c, b])).entries()) {
    for (const size of [1, 20_000]) await client.send(`queue/${n}`, make(size), headers);
    const [small, large] = await api.browse(`queue/${n}`);
    const { id, timestamp, body, bodyBase64 } = large;
    assert.deepEqual(
      { ...large },
      { ...small, id, timestamp, ...(body ? { body } : { bodyBase64 }) },
    );
    const sent = make(20_000);
    assert.deepEqual(Array.isArray(sent) ? large.json() : (body ?? large.bytes()), sent);
  }
  const latin = { contentType: "text/plain;charset=ISO-8859-1" };
  await assert.rejects(client.send("queue/a", "é".repeat(20_000), latin), { code: "bad-body" });
  await assert.rejects(client.send("queue/a", "\ud800".repeat(20_000)), { code: "bad-body" });
});

test("bad input is refused with its cause", async (t) => {
  const { client } = await setUp(t);
  await assert.rejects(client.send("queue/a/../b", ""), { code: "bad-name", status: 400 });
  await assert.rejects(client.send("queue/a", "", { ttl: "5" }), /"5" is not a duration/);
  await assert.rejects(client.send("queue/a", "", Object({ priorty: 1 })), /priorty/);
  await assert.rejects(
    client.send("queue/a", () => {}),
    /function/,
  );
  await assert.rejects(client.send("queue/a", "", { signal: AbortSignal.abort() }), {
    name: "AbortError",
  });
  assert.throws(() => new Client("localhost:8888"), /not an HTTP URL/);
});

test("a send whose answer is lost is stored once", async (t) => {
  const { client, api, relay } = await setUp(t);
  relay.fail("production", "lose the answer", { status: 502, type: "text/html", body: "" });
  const sent = await client.send("queue/a", "once");
  const stored = await api.browse("queue/a");
  assert.deepEqual([sent, stored.length], [{ id: stored[0].id, duplicate: true }, 1]);
});

test("without keys, a refused send is repeated and a doubtful one is not", async (t) => {
  const { client, api, relay } = await setUp(t);
  relay.fail("capabilities", WITHOUT_KEYS);
  relay.fail("production", refusal(503, "broker-unavailable"), refusal(429, "destination-full"));
  await client.send("queue/a", "refused");
  relay.fail("production", "lose the answer");
  await assert.rejects(client.send("queue/a", "lost"), { code: "outcome-unknown" });
  relay.fail("production", { status: 503, type: "text/html", body: "from a proxy" });
  await assert.rejects(client.send("queue/a", "proxied"), { code: "outcome-unknown" });
  assert.deepEqual(await api.bodies("queue/a"), ["refused", "lost"]);
});

test("a refusal after a doubtful attempt leaves the outcome unknown", async (t) => {
  const { client, relay } = await setUp(t);
  relay.fail("production", "lose the answer", refusal(401, "unauthenticated"));
  await assert.rejects(client.send("queue/a", ""), { code: "outcome-unknown" });
});

test("a send waits for a gateway that is away, for as long as retryFor", async (t) => {
  const { gateway, api } = await setUp(t);
  await gateway.stop();
  const impatient = new Client(gateway.url, { retryFor: 200 });
  await assert.rejects(impatient.send("queue/a", "never"), { code: "unreachable" });
  await Promise.all([api.send("queue/a", "later"), gateway.resume()]);
  assert.deepEqual(await api.bodies("queue/a"), ["later"]);
});

test("a send that fails before it leaves is not in doubt", async (t) => {
  const { relay } = await setUp(t);
  relay.fail("capabilities", "lose the answer");
  const client = new Client(relay.url, { retryFor: 0 });
  await assert.rejects(client.send("queue/a", ""), { code: "unreachable" });
});

test("a token may come from a function", async (t) => {
  const { url } = await startGateway(t, GUARDED);
  await assert.rejects(new Client(url).send("queue/a", ""), { code: "unauthenticated" });
  assert.match(
    (await new Client(url, { token: async () => TOKEN }).send("queue/a", "")).id,
    /^ID:/,
  );
});

test("a request gets its reply, and is never made twice", async (t) => {
  const { client, relay, work } = await setUp(t);
  await assert.rejects(client.request("queue/idle", "", { timeout: 50 }), {
    code: "reply-timeout",
  });
  let handled = 0;
  const worker = work(
    (message) => new Reply({ twice: message.json() * 2 }, { type: `${++handled}` }),
  );
  relay.fail("request", "lose the answer");
  await assert.rejects(client.request("queue/jobs", 1, { timeout: "1m" }), {
    code: "outcome-unknown",
  });
  const reply = await client.request("queue/jobs", 21, { timeout: "1m" });
  assert.deepEqual([reply.json(), reply.type], [{ twice: 42 }, "2"]);
  await worker.stop();
});
