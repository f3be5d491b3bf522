// Links between the views.

/**
 * @typedef {(parameters: URLSearchParams, signal: AbortSignal) => HTMLElement} View Its signal
 *   aborts when the user leaves it.
 * @typedef {import("./api.js").Source} Source
 */

/** @param {string} path @param {Record<string, string | undefined>} [parameters] */
export function link(path, parameters = {}) {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) if (value) search.set(name, value);
  return `#${path}${String(search) && "?"}${String(search).replaceAll("%2F", "/")}`;
}

/** @param {Source} source */
export const linkTo = ({ address, subscription }) =>
  link("/destination", { address, subscription });

/** Lets a reload or Back return to this state. @param {string} href */
export const remember = (href) => history.replaceState(null, "", href);
