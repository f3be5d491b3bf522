// Shows a message's body: as indented JSON, as text, or as hex.

import { div, fill, h } from "../dom.js";
import { size } from "../format.js";
import { button, choice } from "./controls.js";

/** @typedef {import("../api.js").Message} Message */

/** More than these would make the page slow. The download has it all. */
const [MOST_CHARACTERS, MOST_HEX_BYTES, MOST_COLOURED, DEEPEST_INDENT] = [100_000, 4096, 5000, 24];
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"(\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s{}[\],"]+/g;

/** @param {string} text */
function isJson(text) {
  try {
    return text.length <= MOST_CHARACTERS && typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

/** Works on the text, since parsing would round long numbers and drop repeated keys.
 * @param {string} json */
function indented(json) {
  const out = new DocumentFragment();
  let [depth, coloured, plain] = [0, 0, ""];
  const newline = () => `\n${"  ".repeat(Math.min(depth, DEEPEST_INDENT))}`;
  for (const [token, colon] of json.matchAll(JSON_TOKEN)) {
    if (token === "{" || token === "[") {
      depth++;
      plain += token + newline();
    } else if (token === "}" || token === "]") {
      depth--;
      plain += newline() + token;
    } else if (token === ",") {
      plain += token + newline();
    } else {
      const text = colon ? token.slice(0, -colon.length) : token;
      const kind = colon ? "name" : token.startsWith('"') ? "string" : "literal";
      const fits = coloured++ < MOST_COLOURED;
      if (fits) out.append(plain, h("span", { class: `json-${kind}` }, text));
      plain = (fits ? "" : plain + text) + (colon ? ": " : "");
    }
  }
  out.append(plain);
  return out;
}

/** @param {Uint8Array} bytes */
function hex(bytes) {
  /** @param {number} number @param {number} width */
  const digits = (number, width) => number.toString(16).padStart(width, "0");
  return Array.from({ length: Math.ceil(bytes.length / 16) }, (_, line) => {
    const row = [...bytes.subarray(line * 16, line * 16 + 16)];
    const pairs = row.map((byte) => digits(byte, 2)).join(" ");
    const letters = row.map((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : "."));
    return `${digits(line * 16, 4)}  ${pairs.padEnd(47)}  ${letters.join("")}`;
  }).join("\n");
}

/** @param {Message} message */
export function textOf(message) {
  try {
    return message.body ?? (message.messageType === "text" ? message.text() : undefined);
  } catch {
    return undefined; // This browser doesn't know the charset.
  }
}

/** @param {Message} message */
function download(message) {
  // With the sender's content type, a browser might run the body as a page.
  const blob = new Blob([message.bytes()], { type: "application/octet-stream" });
  const href = URL.createObjectURL(blob);
  h("a", { href, download: message.id.replace(/\W/g, "-") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {Message} message */
export function bodyViewer(message) {
  const [bytes, text] = [message.bytes(), textOf(message)];
  if (bytes.length === 0) return h("p", { class: "faint" }, "This message has no body.");
  const asText = text === undefined ? [] : isJson(text) ? ["JSON", "Text"] : ["Text"];
  const forms = message.messageType === "bytes" ? ["Hex", ...asText] : [...asText, "Hex"];
  const form = choice("Body format", forms);
  const [output, extent] = [
    h("pre", { tabindex: 0, role: "region", "aria-label": "Body" }),
    h("small"),
  ];

  function show() {
    const [isHex, all] = [form.value() === "Hex", text ?? ""];
    const isCut = isHex ? bytes.length > MOST_HEX_BYTES : all.length > MOST_CHARACTERS;
    output.className = isHex ? "hex" : "";
    extent.textContent = `${isCut ? "The start of " : ""}${size(bytes.length)}`;
    if (isHex) fill(output, hex(bytes.subarray(0, MOST_HEX_BYTES)));
    else fill(output, form.value() === "JSON" ? indented(all) : all.slice(0, MOST_CHARACTERS));
  }
  form.element.addEventListener("change", show);
  show();
  const tools = div(
    "tools",
    form.element,
    extent,
    button("Download", () => download(message), "quiet"),
  );
  return div("body", tools, output);
}
