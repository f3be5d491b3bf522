// Writes a POST as a curl command for a POSIX shell.

/** A terminal would act on these if they were pasted, and no argument can hold a NUL. */
const CONTROL = /[^\P{Cc}\n]/gu;

/** @param {string} text */
const quote = (text) => `'${text.replaceAll("'", String.raw`'\''`)}'`;

/** @param {number} byte */
const octal = (byte) => `\\0${byte.toString(8).padStart(3, "0")}`;

/** As `printf %b` reads it. @param {string} text */
const escaped = (text) =>
  text
    .replaceAll("\\", "\\\\")
    .replace(CONTROL, (control) => Array.from(new TextEncoder().encode(control), octal).join(""));

/**
 * The token is never written out. The command reads it from the environment.
 * @param {{url: string, contentType?: string, body?: string, needsToken: boolean}} request
 */
export function curl({ url, contentType, body, needsToken }) {
  const isPiped = body !== undefined && body.search(CONTROL) >= 0;
  const lines = [`curl ${body === undefined ? "-X POST " : ""}${quote(url)}`];
  if (needsToken) lines.push('-H "Authorization: Bearer $JMSGATE_TOKEN"');
  if (contentType) lines.push(`-H ${quote(`Content-Type: ${contentType}`)}`);
  // With -d, a body that starts with @ would name a file.
  if (body !== undefined) lines.push(isPiped ? "--data-binary @-" : `--data-raw ${quote(body)}`);
  return (isPiped ? `printf %b ${quote(escaped(body))} |\n` : "") + lines.join(" \\\n  ");
}
