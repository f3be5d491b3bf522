// A page on another origin, which reaches the gateway through nginx.

import assert from "node:assert/strict";
import { test } from "node:test";

import { openPage } from "./support/browser.js";
import { startGateway } from "./support/gateway.js";
import { startProxy, startSite } from "./support/servers.js";

/** @typedef {import("playwright-core").Page} Page */

/** @param {import("node:test").TestContext} t */
async function startAll(t) {
  const site = await startSite(t);
  const gateway = await startGateway(t, `cors-origin = ["${site}"]`);
  const proxy = await startProxy(t, gateway.url);
  return { gateway, proxy, page: await openPage(t, site) };
}

/**
 * Opens an EventSource that the page never touches again.
 * @param {Page} page
 * @param {string} url
 */
async function listen(page, url) {
  const stream = await page.evaluateHandle((url) => {
    const source = new EventSource(url);
    /** @type {{body: string, receipt?: string}[]} */
    const events = [];
    source.onmessage = (event) => events.push(JSON.parse(event.data));
    source.addEventListener("gap", () => events.push({ body: "(gap)" }));
    return { source, events };
  }, url);
  /** @param {"OPEN" | "CONNECTING"} state */
  const until = (state) =>
    page.waitForFunction(({ stream, state }) => stream.source.readyState === EventSource[state], {
      stream,
      state,
    });
  await until("OPEN");
  return {
    until,
    /** @param {string} last Waits for this body, and returns all events so far. */
    async upTo(last) {
      await page.waitForFunction(
        ({ stream, last }) => stream.events.some(({ body }) => body === last),
        { stream, last },
      );
      return stream.evaluate(({ events }) => events);
    },
  };
}

/**
 * Runs in the page or in Node. The header makes a browser send a preflight.
 * @param {{url: string, texts: string[]}} batch
 */
async function send({ url, texts }) {
  for (const body of texts) {
    const answer = await fetch(url, { method: "POST", headers: { "JMS-Type": "test" }, body });
    if (!answer.headers.has("JMS-Message-Id")) throw new Error(await answer.text());
  }
}

/** @param {{body: string}[]} events */
const bodies = (events) => events.map(({ body }) => body);

test("a topic stream that is cut misses nothing and repeats nothing", async (t) => {
  const { gateway, proxy, page } = await startAll(t);
  const path = "/jms/production/topic/prices.eu";
  const texts = Array.from({ length: 80 }, (_, n) => `price\n${n} €`);
  const stream = await listen(page, `${proxy.url}/jms/events/topic/prices.*`);

  // The first cut comes before any event, when the page has only the opening id.
  for (const from of [0, 40]) {
    await proxy.cut();
    await stream.until("CONNECTING");
    await send({ url: gateway.url + path, texts: texts.slice(from, from + 10) });
    await proxy.resume();
    await page.evaluate(send, { url: proxy.url + path, texts: texts.slice(from + 10, from + 20) });
    await stream.until("OPEN");
    await page.evaluate(send, { url: proxy.url + path, texts: texts.slice(from + 20, from + 40) });
  }
  assert.deepEqual(bodies(await stream.upTo(texts[79])), texts);
});

test("a restart of the gateway shows as a gap", async (t) => {
  const { gateway, page } = await startAll(t);
  const stream = await listen(page, `${gateway.url}/jms/events/topic/prices`);
  await gateway.stop();
  await gateway.resume();
  await stream.upTo("(gap)");
  await page.evaluate(send, { url: `${gateway.url}/jms/production/topic/prices`, texts: ["a"] });
  assert.deepEqual(bodies(await stream.upTo("a")), ["(gap)", "a"]);
});

test("after a cut, a queue stream repeats only what was not acknowledged", async (t) => {
  const { proxy, page } = await startAll(t);
  const url = `${proxy.url}/jms/production/queue/jobs`;
  const stream = await listen(page, `${proxy.url}/jms/events/queue/jobs?lease=1h`);
  await page.evaluate(send, { url, texts: ["done", "open"] });
  const [done] = await stream.upTo("open");
  const ack = `${proxy.url}/jms/ack/${done.receipt}`;
  assert.equal(
    await page.evaluate(async (url) => (await fetch(url, { method: "POST" })).status, ack),
    204,
  );

  await proxy.cut();
  await stream.until("CONNECTING");
  await proxy.resume();
  await page.evaluate(send, { url, texts: ["new"] });
  assert.deepEqual(bodies(await stream.upTo("new")), ["done", "open", "open", "new"]);
});
