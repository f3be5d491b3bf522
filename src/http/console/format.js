// Numbers and times, as people read them.

const WHOLE = new Intl.NumberFormat("en");
const BRIEF = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium" });

/** @param {number} number */
export const count = (number) => WHOLE.format(number);
/** @param {number} number */
export const brief = (number) => BRIEF.format(number >= 10 ? Math.round(number) : number);
/** @param {number} number */
export const messages = (number) => `${count(number)} message${number === 1 ? "" : "s"}`;

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  const scaled = bytes / 1024 ** power;
  return `${Number(scaled.toFixed(scaled < 10 ? 1 : 0))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} ms */
export function span(ms) {
  const seconds = Math.floor(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800
    ? `${Math.floor(seconds / 3600)} h`
    : `${Math.floor(seconds / 86_400)} d`;
}

/** The clock time for today, and the date for any other day. @param {string} timestamp */
export function moment(timestamp) {
  const date = new Date(timestamp);
  if (Number.isNaN(date.getTime())) return timestamp;
  return (date.toDateString() === new Date().toDateString() ? CLOCK : DAY).format(date);
}

/** @param {string} address */
export function splitAddress(address) {
  const slash = address.indexOf("/");
  return { kind: address.slice(0, Math.max(slash, 0)), name: address.slice(slash + 1) };
}
