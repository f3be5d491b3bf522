// Buttons, fields and forms.

import { div, h } from "../dom.js";
import { problemSlot, toast } from "./notices.js";

/**
 * @typedef {import("../dom.js").Attributes} Attributes
 * @typedef {import("../dom.js").Child} Child
 */

/** Phones would otherwise correct names and selectors. */
export const VERBATIM = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/** @param {string} label @param {() => unknown} onclick @param {string} [tone] */
export const button = (label, onclick, tone) =>
  h("button", { type: "button", class: tone, onclick: () => onclick() }, label);

/** @param {Attributes} [attributes] */
export const input = (attributes) => h("input", { ...VERBATIM, ...attributes });

/** For names that must be unique in the page. */
let serial = 0;

/** @param {string} label @param {HTMLElement} control @param {string} [hint] */
export function field(label, control, hint) {
  const id = hint && `hint-${serial++}`;
  if (id) control.setAttribute("aria-describedby", id);
  const labelled = h("label", {}, h("span", {}, label), control);
  return div("field", labelled, hint && h("small", { id }, hint));
}

/** Radio buttons in a row. @param {string} label @param {string[]} options */
export function choice(label, options) {
  const name = `choice-${serial++}`;
  const radios = options.map((value, n) => h("input", { type: "radio", name, value, checked: !n }));
  const labels = radios.map((radio) => h("label", {}, radio, h("span", {}, radio.value)));
  return {
    element: h("div", { class: "choice", role: "radiogroup", "aria-label": label }, ...labels),
    value: () => radios.find((radio) => radio.checked)?.value ?? "",
  };
}

/**
 * A form that runs one `submit` at a time, and shows what it throws above its last child.
 * @param {string} className @param {() => unknown} submit @param {Child[]} children
 */
export function form(className, submit, ...children) {
  const problems = problemSlot();
  const element = h("form", { class: className }, ...children);
  element.lastChild?.before(problems.element);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    problems.clear();
    try {
      await submit();
    } catch (error) {
      problems.show(error);
    }
    element.ariaBusy = null;
  });
  return element;
}

/** Copies the text of `source`. @param {string} label @param {HTMLElement} source */
export const copyButton = (label, source) =>
  button(label, async () => {
    try {
      await navigator.clipboard.writeText(source.textContent ?? "");
      toast("Copied");
    } catch {
      // A page on plain HTTP has no clipboard.
      getSelection()?.selectAllChildren(source);
      toast("The text is selected. Copy it with your keyboard or menu.");
    }
  });

/**
 * Steps through pages whose cursors only lead forward.
 * @template Cursor
 * @param {() => void} onTurn
 */
export function pager(onTurn) {
  /** @type {Cursor[]} */
  const trail = [];
  /** @type {Cursor | undefined} */
  let next;
  const back = button("Previous", () => trail.pop() && onTurn());
  const forward = button("Next", () => {
    if (next === undefined) return;
    trail.push(next);
    next = undefined;
    onTurn();
  });
  const number = h("span");
  const element = h("div", { class: "pager", hidden: true }, number, back, forward);
  return {
    element,
    cursor: () => trail.at(-1),
    reset: () => void (trail.length = 0),
    /** @param {Cursor | undefined} cursor That of the page after the one now shown. */
    update(cursor) {
      next = cursor;
      element.hidden = trail.length === 0 && next === undefined;
      // A button that is really disabled would drop the keyboard's focus.
      back.ariaDisabled = String(trail.length === 0);
      forward.ariaDisabled = String(next === undefined);
      number.textContent = `Page ${trail.length + 1}`;
    },
  };
}

/** @param {Child} title @param {Child[]} actions */
export const heading = (title, ...actions) =>
  div("heading", h("h1", {}, title), div("actions", ...actions));

/** @param {string} title @param {Child[]} more */
export const cardHead = (title, ...more) => div("card-head", h("h2", {}, title), ...more);
