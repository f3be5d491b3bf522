// Sends a message or a request. It makes the very call that its curl command shows.

import { toMessage } from "../../jmsgate.js";
import { call, client, session } from "../api.js";
import { curl } from "../curl.js";
import { div, fill, h } from "../dom.js";
import {
  cardHead,
  choice,
  copyButton,
  field,
  form,
  heading,
  input,
  VERBATIM,
} from "../parts/controls.js";
import { inspector } from "../parts/inspector.js";
import { notice } from "../parts/notices.js";
import { linkTo } from "../routes.js";

const CONTENT_TYPES = [
  "text/plain;charset=UTF-8",
  "application/json",
  "application/xml",
  "application/octet-stream",
  "application/vnd.jms.map+json",
  "application/vnd.jms.stream+json",
];

/** Each option's name, label and example. */
const OPTIONS = /** @type {const} */ ([
  ["priority", "Priority", "4"],
  ["ttl", "Time to live", "1h"],
  ["delay", "Delay", "30s"],
  ["type", "Type", ""],
  ["correlation-id", "Correlation id", ""],
  ["group", "Group", ""],
  ["reply-to", "Reply to", "queue/replies"],
  ["persistent", "Persistent", "true or false"],
]);
const LONGEST_TIMEOUT_MS = 300_000;

/** @param {string} address */
function editor(address) {
  const mode = choice("Kind", ["Message", "Request"]);
  const to = input({ required: true, value: address, placeholder: "queue/orders" });
  const type = h("select", {}, ...CONTENT_TYPES.map((name) => h("option", {}, name)));
  const body = h("textarea", { rows: 8, class: "mono", ...VERBATIM });
  const properties = input({ class: "mono", placeholder: '{"region": "EU", "items": 3}' });
  const timeout = input({ placeholder: "10s" });
  const timeoutField = field("Wait for the reply", timeout);
  const options = OPTIONS.map(([name, label, placeholder]) => ({
    name,
    label,
    box: input({ placeholder }),
  }));
  const more = div("columns", ...options.map(({ label, box }) => field(label, box)));
  return {
    fields: [
      mode.element,
      div("pair", field("Address", to), field("Content type", type)),
      field("Body", body),
      field("Properties", properties),
      timeoutField,
      h("details", {}, h("summary", {}, "More options"), more),
    ],
    read() {
      const isRequest = mode.value() === "Request";
      const boxes = [...options, { name: "properties", box: properties }];
      if (isRequest) boxes.push({ name: "timeout", box: timeout });
      timeoutField.hidden = !isRequest;
      return {
        route: isRequest ? "request" : "production",
        address: to.value.trim().toWellFormed() || to.placeholder,
        query: Object.fromEntries(
          boxes.map(({ name, box }) => [name, box.value.trim() || undefined]),
        ),
        contentType: type.value,
        body: body.value,
      };
    },
  };
}

/** @type {import("../routes.js").View} */
export function sendView(parameters, signal) {
  const { fields, read } = editor(parameters.get("address") ?? "");
  const [command, outcome] = [
    h("pre", { class: "command", tabindex: 0, role: "region", "aria-label": "curl command" }),
    div("slot"),
  ];

  function showCommand() {
    const draft = read();
    const url = client.url(draft.route, draft);
    command.textContent = curl({ ...draft, url, needsToken: Boolean(session.token) });
  }

  async function send() {
    const { route, address, query, contentType, body } = read();
    const awaitsReply = route === "request" && !/^0+[a-z]*$/.test(query.timeout ?? "");
    const started = performance.now();
    fill(outcome, awaitsReply && notice("plain", "Waiting for the reply…"));
    const { headers, json } = await call("POST", route, {
      address,
      // Asked for as a list, the reply comes as an envelope.
      query: { ...query, replies: awaitsReply ? 1 : undefined },
      headers: { "content-type": contentType },
      body,
      waits: awaitsReply ? LONGEST_TIMEOUT_MS : 0,
      signal: awaitsReply ? signal : undefined,
    }).finally(() => fill(outcome));
    if (awaitsReply) {
      const head = cardHead(
        "Reply",
        h("small", {}, `${Math.round(performance.now() - started)} ms`),
      );
      fill(
        outcome,
        h(
          "section",
          { class: "card", "aria-label": "Reply" },
          head,
          inspector(toMessage(json.messages[0])),
        ),
      );
    } else {
      const destination = h("a", { href: linkTo({ address }) }, address);
      fill(
        outcome,
        notice("good", "Sent", `${headers.get("jms-message-id")} went to `, destination),
      );
    }
    outcome.scrollIntoView({ block: "nearest" });
  }

  const actions = div("actions", h("button", { class: "primary" }, "Send"));
  const draft = form("card stack padded", send, ...fields, actions);
  const asCurl = h(
    "section",
    { class: "card" },
    cardHead("Command", copyButton("Copy as curl", command)),
    command,
  );
  draft.addEventListener("input", showCommand);
  showCommand();
  return div("view", heading("Send"), div("pair", draft, div("view", outcome, asCurl)));
}
