// The dialogs that change a destination. Nothing is done until the user confirms.

import { callOn, supports } from "../api.js";
import { div, h } from "../dom.js";
import { messages } from "../format.js";
import { depthOf, summed } from "../history.js";
import { link, linkTo } from "../routes.js";
import { button, choice, field, form, input } from "./controls.js";
import { notice, toast } from "./notices.js";

/**
 * @typedef {import("../api.js").Source} Source
 * @typedef {import("../api.js").Destination} Destination
 * @typedef {import("../dom.js").Child} Child
 */

/** A purge or a move answers only when it is done. */
const SWEEP_MS = 600_000;

/**
 * @param {{title: string, verb: string, tone?: string, act: () => Promise<unknown>}} plan
 * @param {Child[]} children
 */
function ask({ title, verb, tone = "primary", act }, ...children) {
  const cancel = button("Cancel", () => dialog.close());
  const actions = div("actions", cancel, h("button", { class: tone }, verb));
  const submit = () => act().then(() => dialog.close());
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    form("stack", submit, h("h2", {}, title), ...children, actions),
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {Source} source */
const named = ({ address, subscription }) =>
  h("code", {}, subscription ? `${address} (${subscription})` : address);

/** @param {string} selector */
const which = (selector) =>
  selector ? ["The messages that match ", h("code", {}, selector)] : ["All messages"];

/** @param {Source} source @param {string} [selector] */
async function create(source, selector) {
  await callOn("PUT", "destinations", source, { query: { selector } });
  location.hash = linkTo(source);
}

export function askCreate() {
  const [kind, name] = [
    choice("Kind", ["Queue", "Topic"]),
    input({ required: true, autofocus: true }),
  ];
  const act = () => create({ address: `${kind.value().toLowerCase()}/${name.value.trim()}` });
  ask({ title: "New destination", verb: "Create", act }, kind.element, field("Name", name));
}

/** @param {string} address */
export function askSubscribe(address) {
  const [name, selector] = [input({ required: true }), input({ class: "mono" })];
  const act = () =>
    create({ address, subscription: name.value.trim() }, selector.value.trim() || undefined);
  ask(
    { title: "New subscription", verb: "Create", act },
    field("Name", name),
    field("Selector", selector, "Leave it empty to collect every message."),
  );
}

/** @param {Destination} destination @param {() => void} done */
export function askSettings(destination, done) {
  const { settings } = destination;
  const { retryBackoff } = settings;
  /** @param {number | null} value @param {import("../dom.js").Attributes} more */
  const number = (value, more) => input({ type: "number", value: String(value ?? ""), ...more });
  const deliveries = number(settings.maxDeliveries, { required: true, min: 1, max: 65_535 });
  const initial = input({ value: retryBackoff.initial, required: true });
  const factor = number(retryBackoff.factor, { required: true, min: 1, step: "any" });
  const longest = input({ value: retryBackoff.max, required: true });
  const to = input({ value: settings.deadLetterTo ?? "", placeholder: "queue/DLQ.<name>" });
  const expired = input({ type: "checkbox", checked: settings.deadLetterExpired });
  const most = number(settings.maxMessages, { min: 0, placeholder: "No limit" });
  const bytes = number(settings.maxBytes, { min: 0, placeholder: "No limit" });

  /** Only what was edited is sent, so a change by somebody else stands.
   * @template T @param {HTMLInputElement} control @param {(text: string) => T} read */
  const edited = (control, read) => {
    if (control.value === control.defaultValue) return undefined;
    return control.value.trim() ? read(control.value.trim()) : null;
  };
  async function act() {
    const change = {
      maxDeliveries: edited(deliveries, Number),
      retryBackoff: {
        initial: edited(initial, String),
        factor: edited(factor, Number),
        max: edited(longest, String),
      },
      deadLetterTo: edited(to, String),
      deadLetterExpired: expired.checked === expired.defaultChecked ? undefined : expired.checked,
      maxMessages: edited(most, Number),
      maxBytes: edited(bytes, Number),
    };
    await callOn("PUT", "destinations", destination, { body: JSON.stringify(change) });
    toast("Settings saved");
    done();
  }
  ask(
    { title: "Settings", verb: "Save", act },
    !supports("settings") &&
      notice(
        "plain",
        "This broker can't change settings",
        "Set them in the gateway's config file.",
      ),
    div("columns", field("Max messages", most), field("Max bytes", bytes)),
    div(
      "columns",
      field("First retry pause", initial),
      field("Factor", factor),
      field("Longest pause", longest),
    ),
    div("columns", field("Max deliveries", deliveries), field("Dead letters go to", to)),
    h("label", { class: "check" }, expired, "Keep expired messages as dead letters"),
  );
}

/** @param {Source} source @param {string} selector @param {() => void} done */
export function askPurge(source, selector, done) {
  async function act() {
    const call = { query: { selector: selector || undefined }, waits: SWEEP_MS };
    toast(`Purged ${messages((await callOn("POST", "purge", source, call)).count)}`);
    done();
  }
  ask(
    { title: "Purge messages?", verb: "Purge", tone: "danger solid", act },
    h(
      "p",
      {},
      ...which(selector),
      " in ",
      named(source),
      " will be removed for good. Leased ones stay.",
    ),
  );
}

/** @param {Source} source @param {string} selector @param {() => void} done */
export function askRedrive(source, selector, done) {
  const to = input({ placeholder: "queue/…" });
  async function act() {
    const query = { selector: selector || undefined, to: to.value.trim() || undefined };
    toast(
      `Redrove ${messages((await callOn("POST", "move", source, { query, waits: SWEEP_MS })).count)}`,
    );
    done();
  }
  ask(
    { title: "Redrive dead letters?", verb: "Redrive", act },
    h("p", {}, ...which(selector), " in ", named(source), " will be delivered again."),
    field("To", to, "Leave it empty to send each back to where it came from."),
  );
}

/** @param {Source} source @param {Destination | undefined} seen Its latest description. */
export function askDelete(source, seen) {
  const held = seen && depthOf(summed(seen));
  const force = input({ type: "checkbox", required: Boolean(held) });
  async function act() {
    await callOn("DELETE", "destinations", source, { query: { force: force.checked } });
    toast(`Deleted ${named(source).textContent}`);
    location.hash = source.subscription ? linkTo({ address: source.address }) : link("/");
  }
  ask(
    { title: "Delete destination?", verb: "Delete", tone: "danger solid", act },
    h(
      "p",
      {},
      named(source),
      " will be removed, with its settings",
      seen?.subscriptions?.length ? " and subscriptions." : ".",
    ),
    h("label", { class: "check" }, force, "Also delete the messages that it holds"),
  );
}
