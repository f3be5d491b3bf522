// Tells the user what happened.

import { GatewayError } from "../../jmsgate.js";
import { brokerName } from "../api.js";
import { byId, div, fill, h } from "../dom.js";

/** @typedef {import("../dom.js").Child} Child */

/** @param {"good" | "plain" | "warning" | "bad"} tone @param {string} title @param {Child[]} more */
export const notice = (tone, title, ...more) =>
  h(
    "div",
    { class: `notice ${tone}`, role: tone === "bad" ? "alert" : "status" },
    h("strong", {}, title),
    h("span", {}, ...more),
  );

/** @param {unknown} error @param {string} [task] What was tried, in case the broker can't do it. */
export function problem(error, task = "do this") {
  const text = error instanceof Error ? error.message : String(error);
  // An address or an option's name at the start keeps its letter case.
  const detail = text.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase());
  if (!(error instanceof GatewayError)) return notice("bad", "That did not work", detail);
  if (error.status === 501)
    return notice("plain", `The ${brokerName()} broker can't ${task}`, text);
  if (error.status === 0) {
    const advice = "It may be stopped. If you asked for a change, check whether it was made.";
    return notice("bad", "The gateway did not answer", advice);
  }
  const title = error.code.charAt(0).toUpperCase() + error.code.slice(1).replaceAll("-", " ");
  return notice("bad", title, detail);
}

/** A place for the latest problem. A screen reader hears each one once.
 * @param {string} [task] */
export function problemSlot(task) {
  const element = div("slot");
  return {
    element,
    clear: () => void fill(element),
    show(/** @type {unknown} */ error) {
      const next = problem(error, task);
      if (next.textContent !== element.textContent) fill(element, next);
    },
  };
}

/** @param {string} title @param {Child[]} more */
export const blank = (title, ...more) => div("blank", h("strong", {}, title), h("p", {}, ...more));

/** @param {string} text */
export function toast(text) {
  const bubble = h("div", {}, text);
  fill(byId("toast"), bubble);
  setTimeout(() => bubble.remove(), 5000);
}
