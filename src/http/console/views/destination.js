// One queue, topic or subscription.

import { callOn } from "../api.js";
import { div, h, setText } from "../dom.js";
import { count, size, splitAddress } from "../format.js";
import { record, summed } from "../history.js";
import { messageBrowser } from "../parts/browser.js";
import { chart } from "../parts/charts.js";
import { button, cardHead, heading } from "../parts/controls.js";
import { destinationTable, kindBadge, oldest } from "../parts/destination-table.js";
import { askDelete, askSettings, askSubscribe } from "../parts/dialogs.js";
import { blank, problemSlot } from "../parts/notices.js";
import { poll } from "../poll.js";
import { link, linkTo } from "../routes.js";

/** @typedef {import("../api.js").Destination} Destination */

const MOST_SUBSCRIPTIONS = 200;

/** @type {[string, (destination: Destination) => string][]} */
const FIGURES = [
  ["Ready", ({ ready }) => count(ready)],
  ["Leased", ({ leased }) => count(leased)],
  ["Delayed", ({ delayed }) => count(delayed)],
  ["Long polls", ({ waiting }) => count(waiting)],
  ["Oldest", oldest],
  ["Size", ({ bytes }) => size(bytes)],
];

/** @param {Destination} destination */
function totals({ sent, acked: acknowledged, redelivered, expired, deadLettered: dead }) {
  const all = Object.entries({ sent, acknowledged, redelivered, expired, dead });
  const parts = all.map(([name, total]) => `${count(total)}\u00a0${name}`);
  return `Since the gateway started: ${parts.join(", ")}`;
}

function overview() {
  const figures = FIGURES.map(([name, text]) => ({ name, text, value: h("dd") }));
  const depth = chart("Depth", [["depth", "Messages"]]);
  const rate = chart("Messages a second", [
    ["in", "In"],
    ["out", "Out"],
  ]);
  const [sums, selector, deadLetters] = [h("span"), h("code"), h("a", {}, "See dead letters")];
  const tiles = figures.map(({ name, value }) => div("figure", h("dt", {}, name), value));
  const element = h(
    "div",
    { class: "view", hidden: true },
    div(
      "card",
      h("dl", { class: "figures" }, ...tiles),
      div("card-foot", sums, selector, deadLetters),
    ),
    div("pair", depth.element, rate.element),
  );
  return {
    element,
    /** @param {Destination} destination */
    update(destination) {
      const { address, subscription, settings } = destination;
      const samples = record(destination);
      const own = `queue/DLQ.${splitAddress(address).name}${subscription ? `@${subscription}` : ""}`;
      for (const { value, text } of figures) setText(value, text(destination));
      depth.update(samples);
      rate.update(samples);
      setText(sums, totals(destination));
      setText(selector, destination.selector ?? "");
      deadLetters.href = destination.subscriptions
        ? link("/dead-letters", { filter: `${splitAddress(address).name}@` })
        : linkTo({ address: settings.deadLetterTo ?? own });
      deadLetters.hidden = destination.deadLettered === 0;
      element.hidden = false;
    },
  };
}

/** @param {string} address */
function subscriptions(address) {
  const [table, more] = [destinationTable(), div("card-foot")];
  const none = blank(
    "No subscriptions",
    "A durable subscription keeps messages until they are received.",
  );
  const head = cardHead(
    "Subscriptions",
    button("New subscription", () => askSubscribe(address)),
  );
  none.hidden = true;
  return {
    element: h("section", { class: "card" }, head, table.element, none, more),
    /** @param {Destination[]} all */
    update(all) {
      const left = all.length - MOST_SUBSCRIPTIONS;
      table.update(all.slice(0, MOST_SUBSCRIPTIONS));
      setText(more, left > 0 ? `${count(left)} more are not shown.` : "");
      none.hidden = all.length > 0;
    },
  };
}

/** @type {import("../routes.js").View} */
export function destinationView(parameters, signal) {
  const address = parameters.get("address") || "queue/";
  const source = { address, subscription: parameters.get("subscription") ?? undefined };
  const { kind, name } = splitAddress(address);
  const topic = kind === "topic" && !source.subscription ? subscriptions(address) : undefined;
  const [problems, summary] = [problemSlot("show figures or settings"), overview()];
  /** @type {Destination | undefined} */
  let latest;
  const settings = button("Settings", () => latest && askSettings(latest, refresh));
  settings.hidden = true;

  const refresh = poll({
    signal,
    pauseMs: 1000,
    load: (signal) => callOn("GET", "destinations", source, { signal }),
    show(/** @type {Destination} */ destination) {
      latest = destination;
      settings.hidden = false;
      problems.clear();
      summary.update(summed(destination));
      topic?.update(destination.subscriptions ?? []);
    },
    fail: problems.show,
  });

  const parent = source.subscription && h("a", { href: linkTo({ address }) }, name);
  const title = h("span", {}, parent, parent && " / ", source.subscription ?? name);
  const head = heading(
    title,
    h("a", { class: "button", href: link("/send", { address }) }, "Send"),
    kind === "topic" && h("a", { class: "button", href: link("/watch", { topic: name }) }, "Watch"),
    settings,
    button("Delete", () => askDelete(source, latest), "danger"),
  );
  head.firstChild?.after(kindBadge(source));
  const contents = topic?.element ?? messageBrowser(source, signal);
  return div("view", head, problems.element, summary.element, contents);
}
