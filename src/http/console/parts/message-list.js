// A list of messages, beside the one that is chosen. On a phone, that one opens under its row.

import { div, fill, h } from "../dom.js";
import { moment } from "../format.js";
import { textOf } from "./body.js";
import { inspector, reasonOf } from "./inspector.js";

/**
 * @typedef {import("../api.js").Message} Message
 * @typedef {import("../dom.js").Child} Child
 */

const NARROW = matchMedia("(max-width: 56rem)");

/** @param {Message} message */
function preview(message) {
  const text = textOf(message)?.slice(0, 200);
  if (text && message.messageType !== "bytes") return h("span", { class: "preview" }, text);
  return h(
    "span",
    { class: "preview faint" },
    text || message.bodyBase64 ? "Binary data" : "No body",
  );
}

/**
 * @param {{note: (message: Message) => Child, actions?: (message: Message) => Child[]}} extras
 * @param {AbortSignal} signal
 */
export function messageList({ note, actions = () => [] }, signal) {
  const rows = div("rows");
  const detail = h("section", { class: "detail", "aria-label": "Message" });
  const element = h("div", { class: "messages", hidden: true }, rows);
  /** @type {HTMLElement | undefined} */
  let chosen;
  /** Tab stops at this row only, and the arrow keys reach the rest. @type {HTMLElement | undefined} */
  let tabStop;

  /** @param {HTMLElement | undefined} row */
  function stopAt(row) {
    if (tabStop) tabStop.tabIndex = -1;
    if (row) row.tabIndex = 0;
    tabStop = row;
  }

  function place() {
    if (!chosen) detail.remove();
    else (NARROW.matches ? chosen : rows).after(detail);
  }

  /** @param {HTMLElement} [row] @param {Message} [message] */
  function choose(row, message) {
    if (chosen) chosen.ariaExpanded = "false";
    if (row) row.ariaExpanded = "true";
    chosen = row;
    fill(detail, message && inspector(message, ...actions(message)));
    place();
  }

  /** @param {Message} message */
  function rowOf(message) {
    const reason = reasonOf(message);
    const row = h(
      "button",
      { type: "button", class: "row", "aria-expanded": "false", tabindex: -1 },
      preview(message),
      h("time", { datetime: message.timestamp }, moment(message.timestamp)),
      h(
        "span",
        { class: "note" },
        reason !== undefined && h("span", { class: "reason" }, reason),
        note(message),
      ),
    );
    row.addEventListener("focus", () => stopAt(row));
    row.addEventListener("click", () =>
      row === chosen && NARROW.matches ? choose() : choose(row, message),
    );
    return row;
  }

  rows.addEventListener("keydown", (event) => {
    const all = [...rows.querySelectorAll("button")].filter((row) => row.matches(".row"));
    const at = all.findIndex((row) => row === event.target);
    const next = all[at + ({ ArrowDown: 1, ArrowUp: -1 }[event.key] ?? NaN)];
    if (at < 0 || !next) return;
    event.preventDefault();
    next.focus();
    if (!NARROW.matches) next.click();
  });
  NARROW.addEventListener("change", place, { signal });

  return {
    element,
    /** @param {Message[]} messages */
    replace(messages) {
      const made = messages.map(rowOf);
      fill(rows, ...made);
      element.hidden = made.length === 0;
      stopAt(made[0]);
      choose();
      if (!NARROW.matches) made[0]?.click();
    },
    /** Adds a row at the top. @param {Message | HTMLElement} entry */
    prepend(entry) {
      const row = entry instanceof HTMLElement ? entry : rowOf(entry);
      rows.prepend(row);
      element.hidden = false;
      if (!tabStop?.isConnected) stopAt(row);
      if (!chosen && !NARROW.matches) row.click();
      return row;
    },
  };
}
