// Asks for a token.

import { connect, session } from "../api.js";
import { h } from "../dom.js";
import { field, form, input } from "../parts/controls.js";
import { notice } from "../parts/notices.js";

/** @param {boolean} wasSignedIn @param {() => void} done */
export function signInView(wasSignedIn, done) {
  const secret = input({ type: "password", required: true, autofocus: true });
  async function signIn() {
    const token = secret.value.trim().replace(/^Bearer\s+/i, "");
    if (/[^ -~]/.test(token)) throw new Error("a token is plain ASCII; check what you pasted");
    await connect(() => token).call("GET", "capabilities");
    session.token = token;
    done();
  }
  return form(
    "card stack padded sign-in",
    signIn,
    h("h1", {}, "Sign in"),
    wasSignedIn && notice("warning", "Your token is no longer accepted"),
    field("Token", secret, "A static token or a JWT. Only this tab keeps it."),
    h("button", { class: "primary" }, "Sign in"),
  );
}
