// Everything about one message.

import { div, h } from "../dom.js";
import { bodyViewer } from "./body.js";
import { notice } from "./notices.js";

/** @typedef {import("../api.js").Message} Message */

/** @type {[keyof Message, string][]} */
const HEADERS = [
  ["id", "Id"],
  ["destination", "Destination"],
  ["timestamp", "Sent"],
  ["expires", "Expires"],
  ["leaseEnds", "Lease ends"],
  ["contentType", "Content type"],
  ["messageType", "Message type"],
  ["type", "Type"],
  ["correlationId", "Correlation id"],
  ["replyTo", "Reply to"],
  ["group", "Group"],
  ["priority", "Priority"],
  ["persistent", "Persistent"],
  ["deliveryCount", "Delivery count"],
  ["traceparent", "Trace"],
];

/** Strings are quoted, since a selector tells "5" from 5. @param {unknown} value @returns {string} */
function typed(value) {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value !== "object" || value === null) return String(value);
  return Object.entries(value)
    .map(([type, inner]) => `${inner} (${type})`)
    .join();
}

/** @param {string} title @param {string[][]} pairs */
function facts(title, pairs) {
  const rows = pairs.map(([name, value]) => div("fact", h("dt", {}, name), h("dd", {}, value)));
  return rows.length > 0 && h("section", {}, h("h3", {}, title), h("dl", {}, ...rows));
}

/** Why it is a dead letter, if it is one. @param {Message} message */
export function reasonOf({ properties = {} }) {
  return properties.dlqReason === undefined ? undefined : String(properties.dlqReason);
}

/** @param {Message} message @param {import("../dom.js").Child[]} actions */
export function inspector(message, ...actions) {
  const { properties = {} } = message;
  const reason = reasonOf(message);
  const headers = HEADERS.filter(([key]) => message[key] !== undefined);
  return div(
    "inspector",
    reason !== undefined &&
      notice("warning", `Dead letter from ${properties.dlqOrigin ?? "elsewhere"}`, reason),
    actions.some(Boolean) && div("actions", ...actions),
    bodyViewer(message),
    facts(
      "Properties",
      Object.entries(properties).map(([name, value]) => [name, typed(value)]),
    ),
    facts(
      "Headers",
      headers.map(([key, name]) => [name, String(message[key])]),
    ),
  );
}
