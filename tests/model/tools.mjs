// Runs the tools that are on PATH, in one folder and on one box.

import { spawn } from "node:child_process";
import { statSync } from "node:fs";
import { DAY } from "./calendar.mjs";

// A tool died, hung, was stopped by a sanitizer, or refused what the manual allows.
export class ToolFailure extends Error {}

// The clock starts this far in the past, so that a purge by the true clock finds everything old.
const START = -20 * DAY;
const MOST_MILLISECONDS = 240_000;

// With the default quarantine of 256 MiB, page faults would take a third of the time.
const ASAN_OPTIONS = "quarantine_size_mb=8:malloc_context_size=3";

export const lines = (text) => text.split("\n").filter(Boolean);

export class Tools {
  constructor(folder, box, findsLeaks) {
    this.folder = folder;
    this.environment = { ...process.env, SAGABOX: box };
    const options = [ASAN_OPTIONS, `detect_leaks=${Number(findsLeaks)}`, process.env.ASAN_OPTIONS];
    this.environment.ASAN_OPTIONS = options.filter(Boolean).join(":");
    this.setRound({ number: 0, now: 0 });
  }

  setRound({ number, now }) {
    Object.assign(this.environment, { ROUND: number, SAGABOX_CLOCK: `${START + now}m` });
  }

  // With `killWhen`, the tool is killed once the file `killWhen.file` has `killWhen.size` bytes.
  async run(command, { operands = [], input, statuses = [0], environment, killWhen } = {}) {
    const [program, ...words] = command.split(" ");
    const child = spawn(program, [...words, ...operands], {
      cwd: this.folder,
      env: { ...this.environment, ...environment },
      stdio: [input === undefined ? "ignore" : "pipe", "pipe", "pipe"],
      timeout: MOST_MILLISECONDS,
      killSignal: "SIGKILL",
    });
    const result = { stdout: "", stderr: "", wasKilled: false };
    for (const stream of ["stdout", "stderr"])
      child[stream].setEncoding("utf8").on("data", (text) => (result[stream] += text));
    child.stdin?.on("error", () => {}).end(input); // The status tells why a tool did not read.

    const killIfDue = () =>
      (result.wasKilled ||= statSync(killWhen.file).size >= killWhen.size && child.kill("SIGKILL"));
    const watcher = killWhen && setInterval(killIfDue, 1);
    const ending = await new Promise((resolve, reject) =>
      child.on("error", reject).on("close", (status, signal) => resolve(signal ?? status)),
    );
    clearInterval(watcher);

    result.wasKilled &&= ending === "SIGKILL";
    const report = result.stderr.search(/^.*(ERROR: \w+Sanitizer|runtime error)/m);
    if (report < 0 && (result.wasKilled || statuses.includes(ending))) return result;
    const said =
      report < 0
        ? lines(result.stderr + result.stdout).slice(-8)
        : lines(result.stderr.slice(report)).slice(0, 30);
    throw new ToolFailure([`${command} ended with ${ending}`, ...said].join("\n"));
  }

  async json(command, options) {
    return lines((await this.run(command, options)).stdout).map((line) => JSON.parse(line));
  }
}
