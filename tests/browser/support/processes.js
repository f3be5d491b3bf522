// Child processes that end with the test that started them.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {import("node:test").TestContext} Test */

/** How long anything may take. Only a test that fails uses it up. */
export const PATIENCE_MS = 60_000;

/** @param {string} name */
export function findProgram(name) {
  // Debian keeps nginx in a directory that is only on root's PATH.
  const directories = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"];
  const found = directories.map((directory) => join(directory, name)).find(existsSync);
  if (!found) throw new Error(`${name} is not on PATH; install it`);
  return found;
}

/** A program with a directory of its own, which outlasts a stop and a new start. */
export class Program {
  log = "";
  /** @type {import("node:child_process").ChildProcess | undefined} */
  #child;

  /** @param {Test} t */
  static async create(t) {
    const program = new Program(await mkdtemp(join(tmpdir(), "jmsgate-browser-")));
    t.after(async () => {
      await program.stop();
      await rm(program.directory, { recursive: true });
    });
    return program;
  }

  /** @param {string} directory */
  constructor(directory) {
    this.directory = directory;
  }

  /**
   * Starts it, and returns the first truthy answer of `ready`.
   * @template T
   * @param {string} file
   * @param {string[]} args
   * @param {() => T | Promise<T>} ready
   */
  async start(file, args, ready) {
    const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("JMSGATE_"));
    const child = spawn(file, args, {
      cwd: this.directory,
      env: Object.fromEntries(inherited),
      stdio: ["ignore", "ignore", "pipe"],
    });
    await once(child, "spawn");
    this.#child = child;
    this.log = "";
    child.stderr.on("data", (text) => (this.log += text));
    for (const deadline = Date.now() + PATIENCE_MS; this.#runs() && Date.now() < deadline;) {
      const answer = await ready();
      if (answer) return answer;
      await sleep(20);
    }
    throw new Error(`${file} did not start:\n${this.log}`);
  }

  /** @param {NodeJS.Signals} signal */
  async stop(signal = "SIGTERM") {
    if (!this.#child || !this.#runs()) return;
    this.#child.kill(signal);
    await once(this.#child, "exit");
  }

  #runs() {
    return this.#child?.exitCode === null && this.#child.signalCode === null;
  }
}
