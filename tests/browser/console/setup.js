import assert from "node:assert/strict";

import { Api, TOKEN } from "../support/api.js";
import { openPage } from "../support/browser.js";
import { startGateway } from "../support/gateway.js";

/**
 * A gateway, and a page that fails the test if a script throws or the policy is broken.
 * @param {import("node:test").TestContext} t @param {string} [config]
 */
export async function setUp(t, config) {
  const page = await openPage(t, "about:blank");
  const gateway = await startGateway(t, config);
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on(
    "console",
    (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()),
  );
  t.after(() => assert.deepEqual(faults, []));
  const [main, dialog] = [page.getByRole("main"), page.getByRole("dialog")];
  return {
    gateway,
    page,
    dialog,
    api: new Api(gateway.url, { token: config && TOKEN }),
    /** @param {string} fragment */
    visit: (fragment = "") => page.goto(`${gateway.url}/#/${fragment}`),
    /** @param {string | RegExp} text */
    see: (text) => page.getByText(text).filter({ visible: true }).first().waitFor(),
    /** @param {string} name */
    press: (name) => main.getByRole("button", { name, exact: true }).click(),
    /** @param {string} name */
    follow: (name) => main.getByRole("link", { name, exact: true }).click(),
    /** Presses a button of the dialog, and waits for that to close. @param {string} name */
    async answer(name) {
      await dialog.getByRole("button", { name }).click();
      await dialog.waitFor({ state: "hidden" });
    },
  };
}
