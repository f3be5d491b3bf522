// The pages other than the console.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { Api } from "./support/api.js";
import { openPage } from "./support/browser.js";
import { startGateway } from "./support/gateway.js";
import { startSite } from "./support/servers.js";

test("the chat example sends and receives from another origin", async (t) => {
  /** @param {string} name */
  const read = (name) =>
    readFile(new URL(`../../examples/browser/${name}`, import.meta.url), "utf8");
  /** @type {Record<string, string>} */
  const files = { "/chat.js": await read("chat.js") };
  const site = await startSite(t, files);
  const { url } = await startGateway(t, `cors-origin = ["${site}"]`);
  files["/"] = (await read("index.html")).replace("http://localhost:8888", url);

  const page = await openPage(t, site);
  await page.getByText("Connected").waitFor();
  await page.getByLabel("Message").fill("<b>from the page</b>");
  await page.keyboard.press("Enter");
  await page.getByText("from the page").waitFor();
  await new Api(url).send("topic/chat", "from a shell");
  await page.getByText("from a shell").waitFor();
  const lines = await page.getByRole("listitem").allTextContents();
  assert.deepEqual(lines, ["from a shell", "<b>from the page</b>"]);
});

test("/docs shows every route", async (t) => {
  const { url } = await startGateway(t);
  const { paths } = await (await fetch(`${url}/openapi.json`)).json();
  const page = await openPage(t, `${url}/docs`);
  await page.getByRole("heading", { name: "Schemas" }).waitFor();
  const shown = await page.locator("summary b + code").allTextContents();
  assert.deepEqual(new Set(shown), new Set(Object.keys(paths)));
});
