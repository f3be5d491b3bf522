// What an empty gateway shows: the first two commands.

import { client, session } from "../api.js";
import { curl } from "../curl.js";
import { div, h } from "../dom.js";
import { link } from "../routes.js";
import { copyButton } from "./controls.js";

/** @param {string} title @param {string} route @param {string} [body] */
function step(title, route, body) {
  const url = client.url(route, { address: "queue/hello" });
  const command = h(
    "pre",
    { class: "command" },
    curl({ url, body, needsToken: Boolean(session.token) }),
  );
  return h("li", {}, div("tools", h("h3", {}, title), copyButton("Copy", command)), command);
}

export const welcome = () =>
  div(
    "welcome",
    h("h2", {}, "Send your first message"),
    h(
      "p",
      {},
      "There is nothing to set up. A queue appears here as soon as something is sent to it.",
    ),
    h("ol", {}, step("Send", "production", "Hello"), step("Receive", "consumption")),
    h(
      "p",
      {},
      "No terminal at hand? ",
      h("a", { href: link("/send", { address: "queue/hello" }) }, "Send one from here"),
      ".",
    ),
  );
