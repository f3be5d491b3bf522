// Pages through a destination's messages, and purges or redrives those that a selector matches.

import { GatewayError, toMessage } from "../../jmsgate.js";
import { callOn, failedWith } from "../api.js";
import { div, fill, h } from "../dom.js";
import { splitAddress } from "../format.js";
import { button, cardHead, input, pager } from "./controls.js";
import { askPurge, askRedrive } from "./dialogs.js";
import { reasonOf } from "./inspector.js";
import { messageList } from "./message-list.js";
import { blank, problemSlot } from "./notices.js";

/** @typedef {import("../api.js").Message} Message */

const PAGE_SIZE = 50;

/** @param {Message} message */
function note({ state, type, deliveryCount }) {
  const badge = state !== "ready" && h("span", { class: "badge" }, state);
  return h("span", {}, badge, type, deliveryCount > 1 && ` delivery ${deliveryCount}`);
}

/** @param {import("../api.js").Source} source @param {AbortSignal} signal */
export function messageBrowser(source, signal) {
  const selector = input({
    type: "search",
    class: "mono",
    "aria-label": "Selector",
    placeholder: "Selector: region = 'EU'",
  });
  const [problems, empty] = [problemSlot("browse these messages"), div("slot")];
  /** @type {ReturnType<typeof pager<string>>} */
  const pages = pager(load);
  const isDeadLetterQueue = splitAddress(source.address).name.startsWith("DLQ.");
  // These take the selector as it is typed, and their dialogs show it.
  const redrive = button(
    "Redrive",
    () => askRedrive(source, selector.value.trim(), restart),
    "primary",
  );
  const purge = button("Purge", () => askPurge(source, selector.value.trim(), restart), "danger");
  redrive.hidden = !isDeadLetterQueue;
  let loads = 0;

  /** @param {Message} message */
  function actions(message) {
    const only = `JMSMessageID = '${message.id.replaceAll("'", "''")}'`;
    const isDead = reasonOf(message) !== undefined;
    return [isDead && button("Redrive this one", () => askRedrive(source, only, restart))];
  }
  const list = messageList({ note, actions }, signal);

  async function load() {
    const mine = ++loads;
    const query = {
      selector: selector.value.trim() || undefined,
      max: PAGE_SIZE,
      after: pages.cursor(),
    };
    /** @type {{messages?: Message[], next?: string, error?: unknown}} */
    const page = await callOn("GET", "browse", source, { query, signal }).catch((error) => ({
      error,
    }));
    if (mine !== loads) return;
    const { messages = [], next, error } = page;
    const failed = error !== undefined && !failedWith(error, "not-found");
    list.replace(messages.map(toMessage));
    pages.update(next);
    redrive.hidden =
      !isDeadLetterQueue && messages.every((message) => reasonOf(message) === undefined);
    const why = query.selector ? "No message matches this selector." : "Refresh to look again.";
    fill(empty, !failed && messages.length === 0 && blank("No messages", why));
    if (failed) problems.show(error);
    else problems.clear();
    if (error instanceof GatewayError && error.position !== undefined) {
      const indent = selector.value.length - selector.value.trimStart().length;
      const at = [...selector.value].slice(0, indent + error.position).join("").length;
      selector.focus();
      selector.setSelectionRange(at, at + 1);
    }
  }

  function restart() {
    pages.reset();
    load();
  }

  const search = h(
    "form",
    { class: "search", role: "search", onsubmit: (event) => (event.preventDefault(), restart()) },
    selector,
    h("button", {}, "Refresh"),
  );
  load();
  return h(
    "section",
    { class: "card" },
    cardHead("Messages", search, div("actions", redrive, purge)),
    problems.element,
    empty,
    list.element,
    pages.element,
  );
}
