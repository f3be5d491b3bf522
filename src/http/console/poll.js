// Keeps a view up to date.

import { failedWith } from "./api.js";

/**
 * Runs `load` now, and again after each pause while the tab is in view. Only one run is ever under way.
 * @template T
 * @param {{load: (signal: AbortSignal) => Promise<T>, show: (value: T) => void,
 *   fail: (error: unknown) => void, pauseMs: number, signal: AbortSignal}} plan
 * @returns {() => void} Starts over at once, and drops the run that is under way.
 */
export function poll({ load, show, fail, pauseMs, signal }) {
  let run = new AbortController();
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  let timer;
  const stop = () => (run.abort(), clearTimeout(timer));

  async function refresh() {
    stop();
    if (signal.aborted) return;
    const mine = (run = new AbortController()).signal;
    try {
      const value = await load(mine);
      if (!mine.aborted) show(value);
    } catch (error) {
      if (!mine.aborted) fail(error);
      if (failedWith(error, "unsupported-by-broker")) return;
    }
    if (!mine.aborted && !document.hidden) timer = setTimeout(refresh, pauseMs);
  }

  signal.addEventListener("abort", stop);
  document.addEventListener("visibilitychange", () => document.hidden || refresh(), { signal });
  refresh();
  return refresh;
}
