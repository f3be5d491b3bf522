// What this tab has seen of each destination. The gateway keeps totals, so rates are worked out here.

/**
 * @typedef {import("./api.js").Destination} Destination
 * @typedef {{at: number, depth: number, sent: number, acked: number, in?: number, out?: number}} Sample
 */

const SUMMED = /** @type {const} */ ([
  "ready",
  "leased",
  "delayed",
  "waiting",
  "bytes",
  "acked",
  "redelivered",
  "expired",
  "deadLettered",
]);
const HISTORY_MS = 300_000;
const MOST_DESTINATIONS = 500;
/** Samples that are closer would give wild rates, and ones further apart would hide what happened. */
const [SHORTEST_STEP_MS, LONGEST_STEP_MS] = [500, 30_000];

/** The least recently seen comes first. @type {Map<string, Sample[]>} */
const histories = new Map();

/** @param {import("./api.js").Source} source */
export const keyOf = ({ address, subscription = "" }) => `${address}?${subscription}`;

/** @param {Destination} destination */
export const depthOf = ({ ready, leased, delayed }) => ready + leased + delayed;

/** A topic holds nothing itself, so it is shown as the sum of its subscriptions.
 * @param {Destination} destination @returns {Destination} */
export function summed(destination) {
  const sum = { ...destination };
  for (const subscription of destination.subscriptions ?? []) {
    for (const figure of SUMMED) sum[figure] += subscription[figure];
    sum.oldestAgeMs = Math.max(sum.oldestAgeMs, subscription.oldestAgeMs);
  }
  return sum;
}

/** Adds a sample, and returns them all, oldest first. @param {Destination} destination */
export function record(destination) {
  const [key, at, { sent, acked }] = [keyOf(destination), Date.now(), destination];
  const earlier = histories.get(key) ?? [];
  const last = earlier.at(-1);
  const step = last ? at - last.at : Infinity;
  /** @type {Sample} */
  const sample = { at, depth: depthOf(destination), sent, acked };
  let samples = [sample];
  if (last && step >= 0 && step <= LONGEST_STEP_MS) {
    // A restart of the gateway takes its totals back to 0.
    sample.in = (Math.max(sent - last.sent, 0) * 1000) / step;
    sample.out = (Math.max(acked - last.acked, 0) * 1000) / step;
    const kept = earlier.filter((old) => at - old.at <= HISTORY_MS);
    samples = step < SHORTEST_STEP_MS ? kept : [...kept, sample];
  }
  histories.delete(key);
  histories.set(key, samples);
  const [oldest = ""] = histories.keys();
  if (histories.size > MOST_DESTINATIONS) histories.delete(oldest);
  return samples;
}
