import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { test } from "node:test";

import { GUARDED, TOKEN, until } from "../support/api.js";
import { setUp } from "./setup.js";

test("the token stays in the tab, and out of URLs and commands", async (t) => {
  const { page, visit, see, api } = await setUp(t, GUARDED);
  /** @type {string[]} */
  const urls = [];
  page.on("request", (request) => urls.push(request.url()));
  await visit("watch?topic=news");
  await page.getByLabel("Token").fill("wrong");
  await page.keyboard.press("Enter");
  await see("Unauthenticated");
  await page.getByLabel("Token").fill(` ${TOKEN} `);
  await page.keyboard.press("Enter");
  await see("Live");

  await visit("send?address=queue/a");
  await page.reload();
  await page.getByLabel("Body").fill("signed");
  const command = (await page.getByLabel("curl command").textContent()) ?? "";
  execSync(command, { stdio: "pipe", env: { ...process.env, JMSGATE_TOKEN: TOKEN } });
  assert.deepEqual(await api.bodies("queue/a"), ["signed"]);
  const lasting = await page.context().storageState({ indexedDB: true });
  assert.ok(!JSON.stringify([urls, lasting, await page.content()]).includes(TOKEN));

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Token").waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test("a keyboard alone can open a queue and purge it", async (t) => {
  const { page, visit, see, api } = await setUp(t);
  /** Tabs forward to a control. @param {string} text */
  async function reach(text) {
    await until(async () => {
      await page.keyboard.press("Tab");
      return (await page.evaluate(() => document.activeElement?.textContent)) === text;
    });
  }
  await api.send("queue/orders", "first");
  await visit();
  await reach("orders");
  // The focus must outlast an update of its row.
  await api.send("queue/orders", "second");
  await page.getByRole("cell", { name: "2", exact: true }).first().waitFor();
  await page.keyboard.press("Enter");
  await see("second");
  await reach("Purge");
  await page.keyboard.press("Enter");
  await reach("Purge");
  await page.keyboard.press("Enter");
  await see("Purged 2 messages");
});

test("no view is wider than a phone", async (t) => {
  const { page, visit, see, api } = await setUp(t);
  const name = "long".repeat(60);
  await api.send(`queue/${name}`, "x".repeat(5000), { properties: { [name]: name } });
  await page.setViewportSize({ width: 340, height: 700 });
  const fits = async () =>
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 340);
  const views = {
    "": name,
    [`send?address=queue/${name}`]: "Copy as curl",
    "watch?topic=a": "Live",
  };
  for (const [fragment, text] of Object.entries(views)) {
    await visit(fragment);
    await see(text);
    await fits();
  }
  await visit(`destination?address=queue/${name}`);
  await page.locator(".row").click();
  await see("Properties");
  await see("1 sent");
  await fits();
});
