// The steps of worker.flow, which only count. When it ends, it leaves the counts in a file.
import { readFileSync, writeFileSync } from "node:fs";

const counts = { reserve: 0, charge: 0, ship: 0, refund: 0, release: 0 };

function answer(line) {
  const { key, args: [step], body } = JSON.parse(line);
  const fails = step === "ship" && body.id % 10 === 0;
  counts[step]++;
  return JSON.stringify(fails ? { key, status: 1, error: "no carrier" } : { key }) + "\n";
}

function finish() {
  writeFileSync("counts", Object.values(counts).join(" "));
  // The peak that the kernel reports at the runner's exit would be that of this process.
  const runner = readFileSync(`/proc/${process.ppid}/status`, "utf8");
  writeFileSync("runner-peak", runner.match(/^VmHWM:\s+(\d+)/m)[1] + "\n");
  process.exit();
}

let rest = "";
process.stdin.setEncoding("utf8").on("end", finish).on("data", (text) => {
  const lines = (rest + text).split("\n");
  rest = lines.pop();
  process.stdout.write(lines.map(answer).join(""));
});
process.on("SIGTERM", finish);
