// The list of destinations. It only ever asks for the page that it shows.

import { call, failedWith } from "../api.js";
import { div, fill, h } from "../dom.js";
import { button, field, form, heading, input, pager } from "../parts/controls.js";
import { destinationTable } from "../parts/destination-table.js";
import { askCreate } from "../parts/dialogs.js";
import { blank, problemSlot } from "../parts/notices.js";
import { welcome } from "../parts/welcome.js";
import { poll } from "../poll.js";
import { link, linkTo, remember } from "../routes.js";

/**
 * @typedef {{index: number, after?: string}} Cursor Which of the prefixes, and where in it.
 * @typedef {{destinations: import("../api.js").Destination[], next?: Cursor}} Page
 */

const PAGE_SIZE = 50;

/** @param {string[]} prefixes @param {Cursor | undefined} from @param {AbortSignal} signal
 * @returns {Promise<Page>} */
async function fetchPage(prefixes, from, signal) {
  const destinations = [];
  for (let { index, after } = from ?? { index: 0 }; index < prefixes.length; index++) {
    const room = PAGE_SIZE - destinations.length;
    const query = { prefix: prefixes[index] || undefined, max: room || 1, after };
    const { json } = await call("GET", "destinations", { query, signal });
    if (room === 0 && json.destinations.length > 0) return { destinations, next: { index } };
    destinations.push(...json.destinations);
    if (json.next) return { destinations, next: { index, after: json.next } };
    after = undefined;
  }
  return { destinations };
}

/** For a broker that can't list. @param {string} start */
function opener(start) {
  const address = input({ required: true, value: start });
  const open = () => (location.hash = linkTo({ address: address.value.trim() }));
  const actions = div("actions", h("button", { class: "primary" }, "Open"));
  return form("inline opener", open, field("Open by address", address), actions);
}

/**
 * @param {{path: string, head: Node, start: string, prefixes: (filter: string) => string[],
 *   nothing: () => Node}} kind
 * @param {URLSearchParams} parameters @param {AbortSignal} signal
 */
function listView({ path, head, start, prefixes, nothing }, parameters, signal) {
  const filter = input({
    type: "search",
    "aria-label": "Filter",
    placeholder: "Name starts with…",
    value: parameters.get("filter") ?? "",
  });
  const [problems, table, empty, none] = [
    problemSlot("list destinations"),
    destinationTable(),
    div("slot"),
    nothing(),
  ];
  const noMatch = blank("No match", "The filter is the start of a name, and letter case matters.");
  const tools = h("div", { class: "card-head", hidden: true }, div("search", filter));
  /** @type {ReturnType<typeof pager<Cursor>>} */
  const pages = pager(() => refresh());

  const refresh = poll({
    signal,
    pauseMs: 2000,
    load: (signal) => fetchPage(prefixes(filter.value.trim()), pages.cursor(), signal),
    show({ destinations, next }) {
      const isBare = destinations.length === 0 && !filter.value && !pages.cursor();
      const instead = destinations.length > 0 ? null : isBare ? none : noMatch;
      problems.clear();
      table.update(destinations);
      pages.update(next);
      tools.hidden = isBare && document.activeElement !== filter;
      if (empty.firstChild !== instead) fill(empty, instead ?? false);
    },
    fail(error) {
      problems.show(error);
      if (failedWith(error, "unsupported-by-broker") && !empty.firstChild)
        fill(empty, opener(start));
    },
  });
  filter.addEventListener("input", () => {
    remember(link(path, { filter: filter.value }));
    pages.reset();
    refresh();
  });
  const card = h(
    "section",
    { class: "card" },
    tools,
    problems.element,
    table.element,
    empty,
    pages.element,
  );
  return div("view", head, card);
}

/** @type {import("../routes.js").View} */
export function destinationsView(parameters, signal) {
  const head = heading("Destinations", button("New destination", askCreate, "primary"));
  /** @param {string} filter */
  const prefixes = (filter) =>
    /^($|queue\/|topic\/)/.test(filter) ? [filter] : [`queue/${filter}`, `topic/${filter}`];
  return listView(
    { path: "/", head, start: "queue/", prefixes, nothing: welcome },
    parameters,
    signal,
  );
}

/** @type {import("../routes.js").View} */
export function deadLettersView(parameters, signal) {
  const [path, head, start] = ["/dead-letters", heading("Dead letters"), "queue/DLQ."];
  /** @param {string} filter */
  const prefixes = (filter) => [start + filter.replace(/^(queue\/)?DLQ\./, "")];
  const nothing = () =>
    blank(
      "No dead letters",
      "A message that is rejected, or fails too often, goes to a queue named DLQ.<name>.",
    );
  return listView({ path, head, start, prefixes, nothing }, parameters, signal);
}
