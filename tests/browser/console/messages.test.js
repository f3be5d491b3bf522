import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { setUp } from "./setup.js";

const MARKUP = `</pre><b id="made">bold</b><img id="made" src=x onerror="throw 1"><script id="made">throw 2</script>&amp;`;

test("markup stays text wherever it is shown", async (t) => {
  const { page, dialog, visit, see, press, follow, answer, api } = await setUp(t);
  const name = `<img id="made" src=x onerror="throw 3"`;
  const headers = {
    contentType: "text/html",
    type: MARKUP,
    correlationId: MARKUP,
    properties: { [MARKUP]: MARKUP },
  };
  const body = page.getByRole("region", { name: "Body" });
  const isText = async () =>
    assert.equal(await page.locator("#made, main img, main script").count(), 0);

  await api.send(`queue/${name}`, MARKUP, headers);
  await api.reject(`queue/${name}`, MARKUP);
  await visit();
  await see(name);
  await isText();
  await follow(`DLQ.${name}`);
  assert.equal(await body.textContent(), MARKUP);
  assert.equal(await page.getByRole("definition").getByText(MARKUP, { exact: true }).count(), 2);
  await page.getByLabel("Selector").fill(MARKUP);
  await press("Refresh");
  await see("Bad selector");
  await press("Purge");
  await dialog.getByText(MARKUP).waitFor();
  await isText();
  await answer("Cancel");

  await visit("watch?topic=news");
  await see("Live");
  await api.send("topic/news", { [MARKUP]: MARKUP }, headers);
  assert.deepEqual(JSON.parse((await body.textContent()) ?? ""), { [MARKUP]: MARKUP });
  await isText();
});

test("the policy forbids markup from strings", async (t) => {
  const { gateway, page, visit } = await setUp(t);
  const policy = (await visit())?.headers()["content-security-policy"] ?? "";
  assert.match(policy, /^default-src 'none'; script-src 'self'; style-src 'self';/);
  const other = await page.context().browser()?.newPage();
  await other?.goto(gateway.url);
  await assert.rejects(
    async () => other?.evaluate(() => (document.body.innerHTML = "<b>")),
    /TrustedHTML/,
  );
});

test("messages are selected, paged and inspected", async (t) => {
  const { page, visit, see, press, api } = await setUp(t);
  const [destination, bytes] = ["queue/a", Buffer.from([0, 255, 65])];
  const json = '{"id":12345678901234567890,"price":1.10,"a\\":":[{},"x, y"]}';
  const headers = { "content-type": "application/json" };
  const query = { properties: '{"big":9007199254740993}' };
  await api.call("POST", "production", { address: destination, headers, query, body: json });
  await api.send(destination, bytes);
  await api.sendAll(
    Array.from({ length: 60 }, (_, n) => ({ destination, body: `n=${n}.`, properties: { n } })),
  );
  const body = page.getByRole("region", { name: "Body" });

  await visit("destination?address=queue/a");
  const indented =
    '{\n  "id": 12345678901234567890,\n  "price": 1.10,\n  "a\\":": [\n    {},\n    "x, y"\n  ]\n}';
  assert.equal(await body.textContent(), indented);
  await see("9007199254740993");
  await page.locator(".row").first().press("ArrowDown");
  assert.match((await body.textContent()) ?? "", /^0000 {2}00 ff 41 +\.\.A$/);
  const [download] = await Promise.all([page.waitForEvent("download"), press("Download")]);
  assert.deepEqual(await readFile(await download.path()), bytes);

  await press("Next");
  await see("n=59.");
  await page.getByLabel("Selector").fill("n IN ('x') OR n BETWEEN 3 AND 4");
  await page.keyboard.press("Enter");
  await see("n=3.");
  assert.deepEqual(await page.locator(".preview").allTextContents(), ["n=3.", "n=4."]);
  assert.equal((await api.describe(destination)).ready, 62);
});

test("the copied curl command sends what the form sends", async (t) => {
  const { page, visit, see, press, api } = await setUp(t);
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  const address = "queue/it's $HOME [1]";
  await visit("send");
  await page.getByLabel("Address").fill(address);
  await page.getByLabel("Properties").fill(`{"who": "O'Neil & co"}`);
  await page.getByText("More options").click();
  await page.getByLabel("Priority").fill("7");

  for (const text of ["@file 'a' \"b\" $HOME `echo c` \\n\n€\n", "%s\t\x001\x1b \\c '\n", ""]) {
    await page.getByLabel("Body").fill(text);
    await press("Send");
    await press("Copy as curl");
    await see("Copied");
    execSync(await page.evaluate(() => navigator.clipboard.readText()), { stdio: "pipe" });
    for (const sent of [await api.take(address), await api.take(address)]) {
      assert.deepEqual(
        [sent.text(), sent.properties, sent.priority, sent.contentType],
        [text, { who: "O'Neil & co" }, 7, "text/plain;charset=UTF-8"],
      );
    }
    await see("went to");
  }
});

test("a request shows its reply, or that none came", async (t) => {
  const { page, visit, see, press, api } = await setUp(t);
  await visit("send?address=queue/echo");
  await page.getByLabel("Request").check();
  await page.getByLabel("Body").fill("ping");
  await page.getByLabel("Wait for the reply").fill("50ms");
  await press("Send");
  await see("Reply timeout");
  await page.getByLabel("Wait for the reply").fill("1m");
  await press("Send");
  const request = await api.take("queue/echo", "1m");
  await api.call("POST", "reply", { address: request.receipt, body: `${request.text()} pong` });
  assert.equal(await page.getByRole("region", { name: "Body" }).textContent(), "ping pong");
});

test("a watch keeps the latest messages, and marks a gap", async (t) => {
  const { page, gateway, visit, see, press, api } = await setUp(t);
  await visit("watch");
  await page.getByLabel("Topic").fill("prices.>");
  await page.getByLabel("Selector").fill("n >= 10");
  await press("Watch");
  await see("Live");
  const prices = Array.from({ length: 1010 }, (_, n) => ({ body: `n=${n}`, properties: { n } }));
  await api.sendAll(prices.map((price) => ({ ...price, destination: "topic/prices.eu" })));
  await see("1,000 messages, the last 200 shown");
  const latest = prices
    .slice(-200)
    .reverse()
    .map(({ body }) => body);
  assert.deepEqual(await page.locator(".preview").allTextContents(), latest);

  await gateway.stop();
  await see("Reconnecting");
  await gateway.resume();
  await see("may have been missed");
  await press("Stop");
  await see("Stopped");
});
