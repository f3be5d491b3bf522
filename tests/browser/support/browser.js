import { chromium } from "playwright-core";

import { findProgram, PATIENCE_MS } from "./processes.js";
import { SITE_HOST } from "./servers.js";

/**
 * Opens `url` in a new headless Chromium.
 * @param {import("node:test").TestContext} t
 * @param {string} url
 */
export async function openPage(t, url) {
  const browser = await chromium.launch({
    executablePath: findProgram("chromium"),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-proxy-server",
      // No other name resolves, so nothing leaves this machine.
      `--host-resolver-rules=MAP ${SITE_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`,
    ],
  });
  t.after(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  await page.goto(url);
  return page;
}
