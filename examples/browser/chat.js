// Every open copy of this page sees what any of them sends.

import { Client } from "jmsgate";

const TOPIC = "topic/chat";
const gateway = new Client(new URL(".", import.meta.resolve("jmsgate")));
const [input] = document.getElementsByTagName("input");

/** @param {unknown} text */
const setStatus = (text) => document.querySelector("p")?.replaceChildren(String(text));

/** @param {string} text */
function show(text) {
  const item = document.createElement("li");
  item.textContent = text; // Never innerHTML: anybody may have sent this.
  document.querySelector("ul")?.prepend(item);
  document.querySelector("li:nth-child(201)")?.remove();
}

addEventListener("submit", (event) => {
  event.preventDefault();
  gateway.send(TOPIC, input.value, { persistent: false }).catch(setStatus);
  input.value = "";
});

const messages = gateway.subscribe(TOPIC, {
  onOpen: () => setStatus("Connected"),
  onError: () => setStatus("Reconnecting…"),
  onGap: () => show("(some messages may be missing here)"),
});
try {
  for await (const message of messages) show(message.text());
} catch (error) {
  setStatus(error);
}
