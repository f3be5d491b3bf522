// Shows what is published to a topic, as it happens. It takes nothing from other receivers.

import { client, failedWith, session } from "../api.js";
import { div, fill, h } from "../dom.js";
import { messages, splitAddress } from "../format.js";
import { button, cardHead, field, form, heading, input } from "../parts/controls.js";
import { messageList } from "../parts/message-list.js";
import { blank, problemSlot } from "../parts/notices.js";
import { link, remember } from "../routes.js";

/** @typedef {import("../api.js").Message} Message */

const [MOST_ROWS, MOST_CHARACTERS, PAINT_MS] = [200, 32_000_000, 200];

/** The latest entries. Those that are pushed out between two paints are never drawn.
 * @param {AbortSignal} signal */
function feed(signal) {
  /** @param {Message} message */
  const note = ({ destination }) => h("span", {}, splitAddress(destination).name);
  const [list, tally] = [messageList({ note }, signal), h("small")];
  const idle = blank("Nothing yet", "Messages appear here as they are published.");
  /** @type {{entry: Message | HTMLElement, weight: number, row?: HTMLElement}[]} */
  let kept = [];
  let [seen, total, isDue] = [0, 0, false];

  function paint() {
    isDue = false;
    for (const item of kept) item.row ??= list.prepend(item.entry);
    idle.hidden = kept.length > 0;
    tally.textContent = seen
      ? `${messages(seen)}${seen > kept.length ? `, the last ${kept.length} shown` : ""}`
      : "";
  }

  return {
    tally,
    element: h("div", {}, idle, list.element),
    clear() {
      [kept, seen, total] = [[], 0, 0];
      list.replace([]);
      paint();
    },
    /** @param {Message | HTMLElement} entry */
    add(entry) {
      const isMessage = !(entry instanceof HTMLElement);
      const weight = isMessage ? (entry.body ?? entry.bodyBase64 ?? "").length : 0;
      kept.push({ entry, weight });
      seen += Number(isMessage);
      total += weight;
      while (kept.length > MOST_ROWS || (total > MOST_CHARACTERS && kept.length > 1)) {
        const oldest = kept.shift();
        oldest?.row?.remove();
        total -= oldest?.weight ?? 0;
      }
      if (!isDue) setTimeout(paint, PAINT_MS);
      isDue = true;
    },
  };
}

/** @type {import("../routes.js").View} */
export function watchView(parameters, signal) {
  const topic = input({
    required: true,
    placeholder: "prices.>",
    value: parameters.get("topic") ?? "",
  });
  const selector = input({
    class: "mono",
    placeholder: "region = 'EU'",
    value: parameters.get("selector") ?? "",
  });
  const [problems, latest, status] = [problemSlot(), feed(signal), h("span", { role: "status" })];
  let watching = new AbortController();
  const stop = button("Stop", () => watching.abort());

  /** @param {"Live" | "Connecting" | "Reconnecting" | "Stopped"} state */
  function setState(state) {
    fill(status, h("span", { class: `badge ${state.toLowerCase()}` }, state));
    stop.ariaDisabled = String(state === "Stopped");
  }

  async function watch() {
    watching.abort();
    const mine = (watching = new AbortController());
    const address = `topic/${topic.value.trim().replace(/^topic\//, "")}`;
    remember(link("/watch", { topic: topic.value, selector: selector.value }));
    problems.clear();
    latest.clear();
    setState("Connecting");
    const stream = client.subscribe(address, {
      signal: mine.signal,
      selector: selector.value.trim() || undefined,
      onOpen: () => setState("Live"),
      onError: () => setState("Reconnecting"),
      onGap: () => latest.add(div("gap", "Messages may have been missed here")),
    });
    try {
      for await (const message of stream) latest.add(message);
    } catch (error) {
      if (failedWith(error, "unauthenticated")) session.onRefused();
      problems.show(error);
    }
    if (watching === mine) setState("Stopped");
  }

  signal.addEventListener("abort", () => watching.abort());
  setState("Stopped");
  if (topic.value) watch();
  const controls = form(
    "card padded inline",
    () => void watch(),
    field("Topic", topic),
    field("Selector", selector),
    div("actions", h("button", { class: "primary" }, "Watch"), stop),
  );
  const head = cardHead("Messages", div("actions", latest.tally, status));
  return div(
    "view",
    heading("Watch a topic"),
    controls,
    h("section", { class: "card" }, head, problems.element, latest.element),
  );
}
