// The step of the jobs workloads, which only notes each job's id. When it ends, it lists them.
import { readFileSync, writeFileSync } from "node:fs";

const seen = [];

function answer(line) {
  const { key, body } = JSON.parse(line);
  seen.push(body.id);
  return JSON.stringify({ key }) + "\n";
}

function finish() {
  writeFileSync("seen", seen.join("\n") + "\n");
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
