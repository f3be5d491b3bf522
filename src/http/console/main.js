// Shows the view that the URL's fragment names.

import { capabilities, session } from "./api.js";
import { byId } from "./dom.js";
import { problem } from "./parts/notices.js";
import { destinationView } from "./views/destination.js";
import { deadLettersView, destinationsView } from "./views/destinations.js";
import { sendView } from "./views/send.js";
import { signInView } from "./views/sign-in.js";
import { watchView } from "./views/watch.js";

/** @type {Map<string, import("./routes.js").View>} */
const VIEWS = new Map([
  ["/dead-letters", deadLettersView],
  ["/destination", destinationView],
  ["/send", sendView],
  ["/watch", watchView],
]);

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
let visit = new AbortController();

/** @param {(signal: AbortSignal) => Promise<Node> | Node} build */
async function show(build) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const view = await Promise.resolve(build(signal)).catch(problem);
  if (signal.aborted) return;
  const isFirst = !main.querySelector("h1");
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  main.replaceChildren(view);
  document.title = `${main.querySelector("h1")?.textContent ?? "Error"} · jmsgate`;
  byId("sign-out").hidden = !session.token;
  // So that a keyboard or a screen reader goes on in the new view.
  if (!isFirst) main.focus();
  [...main.querySelectorAll("input")].find((input) => input.autofocus)?.focus();
  scrollTo(0, 0);
}

function route() {
  const [path = ""] = location.hash.slice(1).split("?");
  const parameters = new URLSearchParams(location.hash.slice(path.length + 1));
  for (const link of document.querySelectorAll(".bar nav a")) {
    const section = VIEWS.has(path) && path !== "/destination" ? path : "/";
    link.ariaCurrent = link.getAttribute("href") === `#${section}` ? "page" : null;
  }
  show(async (signal) => {
    const { broker, version } = await capabilities();
    byId("broker").textContent = `${broker} broker · ${version}`;
    return (VIEWS.get(path) ?? destinationsView)(parameters, signal);
  });
}

session.onRefused = () => {
  const wasSignedIn = Boolean(session.token);
  session.token = "";
  byId("broker").textContent = "";
  show(() => signInView(wasSignedIn, route));
};
byId("sign-out").addEventListener("click", () => {
  session.token = "";
  // A reload also drops all that the token let us see.
  location.reload();
});
addEventListener("hashchange", route);
route();
