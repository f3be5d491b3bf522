import { writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";

import { Program } from "./processes.js";

/**
 * Runs the binary that JMSGATE_BIN names, on a free loopback port and with no data.
 * @param {import("node:test").TestContext} t
 * @param {string} config The text of its TOML file.
 */
export async function startGateway(t, config = "") {
  const binary = process.env.JMSGATE_BIN;
  if (!binary) throw new Error("set JMSGATE_BIN to the path of the jmsgate binary");
  const program = await Program.create(t);
  await writeFile(join(program.directory, "jmsgate.toml"), config);
  /** @param {string} address */
  const start = (address) =>
    program.start(
      resolve(binary),
      ["serve", "--listen", address, "--config", "jmsgate.toml"],
      () => /listening on (\S+)\n/.exec(program.log)?.[1],
    );
  const url = await start("127.0.0.1:0");
  return {
    url,
    stop: () => program.stop(),
    /** Starts it again with the same port and data. */
    resume: () => start(new URL(url).host),
  };
}
