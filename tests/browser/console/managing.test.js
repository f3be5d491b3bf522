import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { test } from "node:test";

import { until } from "../support/api.js";
import { refusal } from "../support/relay.js";
import { setUp } from "./setup.js";

test("an empty gateway shows commands that work, and then the queue", async (t) => {
  const { page, visit, see, follow, api } = await setUp(t);
  await visit();
  await see("Send your first message");
  const [send, receive] = await page.locator("pre").allTextContents();
  execSync(send, { stdio: "pipe" });
  await follow("hello");
  await see("1 sent");
  assert.equal(String(execSync(receive, { stdio: "pipe" })), "Hello");

  await api.sendAll(Array(7).fill({ destination: "queue/hello", body: "" }));
  await page.locator(".key.depth", { hasText: "7" }).waitFor();
  await page.locator(".line.in").waitFor({ state: "attached" });
  assert.match((await page.locator(".line.depth").getAttribute("d")) ?? "", /L100.00,12.50h0$/);
});

test("a queue is created, configured, purged and deleted", async (t) => {
  const { page, dialog, visit, see, press, answer, api } = await setUp(t);
  const address = "queue/eu/orders & more";
  await visit();
  await press("New destination");
  await dialog.getByLabel("Name").fill("eu/orders & more");
  await answer("Create");

  await press("Settings");
  await dialog.getByLabel("Max deliveries").fill("3");
  await dialog.getByLabel("Longest pause").fill("60");
  await page.keyboard.press("Enter");
  await see("Bad body");
  await dialog.getByLabel("Longest pause").fill("1m");
  await api.call("PUT", "destinations", { address, body: '{"maxMessages":9}' });
  await answer("Save");
  const { maxDeliveries, retryBackoff, maxMessages } = (await api.describe(address)).settings;
  assert.deepEqual([maxDeliveries, retryBackoff.max, maxMessages], [3, "1m", 9]);

  for (const region of ["EU", "US"]) await api.send(address, region, { properties: { region } });
  await press("Purge");
  await answer("Cancel");
  await page.getByLabel("Selector").fill("region = 'EU'");
  await press("Purge");
  await answer("Purge");
  assert.deepEqual(await api.bodies(address), ["US"]);

  await press("Delete");
  await dialog.getByLabel("Also delete").check();
  await answer("Delete");
  await see("Send your first message");
  await assert.rejects(api.describe(address), { code: "not-found" });
});

test("a subscription is created and browsed", async (t) => {
  const { page, dialog, visit, see, press, follow, answer, api } = await setUp(t);
  await api.call("PUT", "destinations", { address: "topic/prices" });
  await visit();
  await follow("prices");
  await press("New subscription");
  await dialog.getByLabel("Name").fill("audit");
  await dialog.getByLabel("Selector").fill("n > 1");
  await answer("Create");
  await see("No messages");
  for (const n of [1, 2]) await api.send("topic/prices", `price ${n}`, { properties: { n } });
  await press("Refresh");
  await see("price 2");
  await see("1 sent");
  await follow("prices");
  await page.locator(".key.depth", { hasText: "1" }).waitFor();
  await see("2 sent");
});

test("dead letters show their reasons, and are redriven", async (t) => {
  const { page, visit, see, press, follow, answer, api } = await setUp(t);
  for (const body of ["a", "b", "c"]) {
    await api.send("queue/mail", body);
    await api.reject("queue/mail", `no mailbox ${body}`);
  }
  await visit("dead-letters");
  await follow("DLQ.mail");
  await page.getByRole("button", { name: "no mailbox b" }).click();
  await see("Dead letter from queue/mail");
  await press("Redrive this one");
  await answer("Redrive");
  assert.deepEqual(await api.bodies("queue/mail"), ["b"]);
  await press("Redrive");
  await answer("Redrive");
  await see("Redrove 2 messages");
  assert.deepEqual(await api.bodies("queue/mail"), ["b", "a", "c"]);
});

test("with 10,000 destinations, only one page is fetched and drawn", async (t) => {
  const { page, visit, see, press, api } = await setUp(t);
  const names = Array.from({ length: 10_000 }, (_, n) => `q${String(n).padStart(4, "0")}`);
  await api.sendAll(names.map((name) => ({ destination: `queue/${name}`, persistent: false })));
  await api.call("PUT", "destinations", { address: "topic/q99t" });
  /** @type {number[]} */
  const asked = [];
  page.on("request", (request) =>
    asked.push(Number(new URL(request.url()).searchParams.get("max"))),
  );
  const shown = () => page.locator("tbody a").allTextContents();

  await visit();
  await see("q0000");
  assert.deepEqual(await shown(), names.slice(0, 50));
  await page.getByLabel("Filter").fill("q99");
  await see("q9900");
  await press("Next");
  await see("Page 2");
  assert.deepEqual(await shown(), names.slice(9950));
  await press("Next");
  await see("Page 3");
  assert.deepEqual(await shown(), ["q99t"]);
  await press("Previous");
  await see("q9950");
  assert.equal(Math.max(...asked), 50);
});

test("it says what a broker can't do, and when the gateway is away", async (t) => {
  const { page, gateway, visit, see, press, api } = await setUp(t);
  const { status, type: contentType, body } = refusal(501, "unsupported-by-broker");
  await page.route(/\/jms\/(destinations\?|browse)/, (route) =>
    route.fulfill({ status, contentType, body }),
  );
  await api.send("queue/orders", "");
  await visit();
  await see("broker can't list destinations");
  await page.getByLabel("Open by address").fill("queue/orders");
  await press("Open");
  await see("1 sent");
  await see("broker can't browse");

  await gateway.stop();
  await see("The gateway did not answer");
  await gateway.resume();
  await until(async () => (await page.getByRole("alert").count()) === 0);
});
