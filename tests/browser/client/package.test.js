import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { stripVTControlCharacters } from "node:util";

import { startGateway } from "../support/gateway.js";
import { Program } from "../support/processes.js";

const PACKAGE = join(import.meta.dirname, "../../../clients/js");
/** @param {string[]} path */
const read = (...path) => readFile(join(...path), "utf8");

test("jmsgate.d.ts is what `npm run types` writes", async (t) => {
  const { directory } = await Program.create(t);
  execFileSync("npm", ["run", "types", "--", "--outDir", directory], {
    cwd: join(PACKAGE, "../.."),
  });
  assert.equal(await read(PACKAGE, "jmsgate.d.ts"), await read(directory, "jmsgate.d.ts"));
});

test("the gateway serves this very module", async (t) => {
  const answer = await fetch(`${(await startGateway(t)).url}/jmsgate.js`);
  assert.equal(await answer.text(), await read(PACKAGE, "jmsgate.js"));
});

test("the README's first example prints what it says", async (t) => {
  const { url } = await startGateway(t);
  const [, example = ""] = /```js\n(.*?)```/s.exec(await read(PACKAGE, "README.md")) ?? [];
  const input = example.replaceAll("http://localhost:8888", url);
  const output = execFileSync(process.execPath, ["--input-type=module"], { input, cwd: PACKAGE });
  assert.equal(stripVTControlCharacters(String(output)), "42\n");
});
