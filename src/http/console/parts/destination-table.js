// A table of destinations or subscriptions that changes in place, so focus and selections survive.

import { div, h, setText } from "../dom.js";
import { brief, count, span, splitAddress } from "../format.js";
import { depthOf, keyOf, record, summed } from "../history.js";
import { linkTo } from "../routes.js";
import { sparkline } from "./charts.js";

/**
 * @typedef {import("../api.js").Destination} Destination
 * @typedef {import("../history.js").Sample} Sample
 */

/** An outside broker gives no age. @param {Destination} of */
export const oldest = (of) => (depthOf(of) && of.oldestAgeMs ? span(of.oldestAgeMs) : "–");

/** @param {number | undefined} rate */
const perSecond = (rate) => (rate === undefined ? "–" : brief(rate));

/** @type {{title: string, wide?: boolean, text: (of: Destination, now?: Sample) => string}[]} */
const COLUMNS = [
  { title: "Ready", text: ({ ready }) => count(ready) },
  { title: "Leased", wide: true, text: ({ leased }) => count(leased) },
  { title: "Delayed", wide: true, text: ({ delayed }) => count(delayed) },
  { title: "In/s", text: (_, now) => perSecond(now?.in) },
  { title: "Out/s", wide: true, text: (_, now) => perSecond(now?.out) },
  {
    title: "Oldest",
    wide: true,
    text: oldest,
  },
];

/** @param {import("../api.js").Source} source */
export function kindBadge({ address, subscription }) {
  const { kind, name } = splitAddress(address);
  if (subscription) return h("span", { class: "badge topic" }, "subscription");
  return h("span", { class: `badge ${name.startsWith("DLQ.") ? "dead" : kind}` }, kind);
}

/** @param {Destination} destination */
function row(destination) {
  const { address, subscription, selector } = destination;
  const name = h("a", { href: linkTo(destination) }, subscription ?? splitAddress(address).name);
  const badge = !subscription && kindBadge(destination);
  const trend = sparkline();
  const cells = COLUMNS.map(({ wide, text }) => ({
    text,
    cell: h("td", { class: wide && "wide" }),
  }));
  return {
    element: h(
      "tr",
      {},
      h("th", { scope: "row" }, div("name", badge, name, selector && h("code", {}, selector))),
      h("td", { class: "wide" }, trend.element),
      ...cells.map(({ cell }) => cell),
    ),
    /** @param {Destination} latest */
    update(latest) {
      const samples = record(latest);
      trend.update(samples);
      for (const { cell, text } of cells) {
        setText(cell, text(latest, samples.at(-1)));
        cell.classList.toggle("faint", /^[0–]$/.test(cell.textContent ?? ""));
      }
    },
  };
}

export function destinationTable() {
  /** @type {Map<string, ReturnType<typeof row>>} */
  let rows = new Map();
  const body = h("tbody");
  const titles = [
    h("th", { scope: "col" }, "Name"),
    h("th", { scope: "col", class: "wide trend" }, "Depth"),
    ...COLUMNS.map(({ title, wide }) => h("th", { scope: "col", class: wide && "wide" }, title)),
  ];
  const element = h("table", { hidden: true }, h("thead", {}, h("tr", {}, ...titles)), body);
  return {
    element,
    /** @param {Destination[]} destinations */
    update(destinations) {
      const old = rows;
      rows = new Map();
      for (const destination of destinations) {
        const kept = old.get(keyOf(destination)) ?? row(destination);
        kept.update(summed(destination));
        rows.set(keyOf(destination), kept);
      }
      for (const [key, gone] of old) if (!rows.has(key)) gone.element.remove();
      [...rows.values()].forEach((wanted, index) => {
        const present = body.children[index] ?? null;
        if (present !== wanted.element) body.insertBefore(wanted.element, present);
      });
      element.hidden = rows.size === 0;
    },
  };
}
