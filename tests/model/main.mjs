// usage: node main.mjs [--here]
//
// Runs HISTORIES random histories from SEED on, JOBS boxes at a time, with the tools that are on
// PATH, and compares them with a model. sagabox-guarantees(7) says what that covers.
// With --here, it uses the current folder and the box SAGABOX, which must be new, and leaves them.

import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { Worker, isMainThread, parentPort, workerData } from "node:worker_threads";
import { Box } from "./box.mjs";
import { GROUP } from "./calendar.mjs";
import { ToolFailure } from "./tools.mjs";

// Runs a box to its end, or to the failure of a tool.
async function attempt(seeds, isHere) {
  const folder = isHere
    ? process.cwd()
    : mkdtempSync(`${existsSync("/dev/shm") ? "/dev/shm" : tmpdir()}/sagabox-model-`);
  const box = new Box(seeds, folder, isHere ? process.env.SAGABOX : `${folder}/box`);
  try {
    await box.run();
  } catch (error) {
    if (!(error instanceof ToolFailure)) throw error;
    box.failure = error.message;
  } finally {
    if (!isHere) rmSync(folder, { recursive: true });
  }
  return box;
}

function resultOf({ histories, kills, migrations }) {
  const counts = { kill: kills, ...migrations };
  const add = (name, count = 1) => (counts[name] = (counts[name] ?? 0) + count);
  for (const { explanation } of histories) {
    for (const [name, count] of Object.entries(explanation.world.counts)) add(name, count);
    for (const { undone } of explanation.world.instances) add("undo", undone);
    for (const { action } of explanation.rounds) if (action) add(action.name);
  }
  const reports = histories.filter(({ wrong }) => wrong).map((history) => history.report());
  return { passed: histories.length - reports.length, reports, counts };
}

// A tool's failure is of the whole box, which is halved until the culprit is alone.
async function runSeeds(seeds, isHere) {
  const box = await attempt(seeds, isHere);
  if (!box.failure) return [resultOf(box)];
  if (seeds.length === 1 && box.histories[0].round) {
    box.histories[0].wrong = [box.failure];
    return [resultOf(box)];
  }
  const results = [];
  const middle = seeds.length >> 1;
  if (middle > 0 && !isHere)
    for (const half of [seeds.slice(0, middle), seeds.slice(middle)])
      results.push(...(await runSeeds(half)));
  if (results.every(({ reports }) => reports.length === 0))
    results.push({
      passed: 0,
      counts: {},
      reports: [`seeds ${seeds[0]} to ${seeds.at(-1)} failed together: ${box.failure}\n`],
    });
  return results;
}

function groupsOf(first, count) {
  const groups = [];
  for (let seed = first; seed < first + count; seed++) {
    if (seed === first || seed % GROUP === 0) groups.push([]);
    groups.at(-1).push(seed);
  }
  return groups;
}

async function main() {
  const { SEED, HISTORIES, JOBS } = process.env;
  const groups = groupsOf(Number(SEED || 0), Number(HISTORIES || 10000));
  const isHere = process.argv[2] === "--here";
  if (isHere && groups.length > 1)
    throw new Error(`with --here, the seeds may not go past a multiple of ${GROUP}`);

  const totals = {};
  let [passed, failed] = [0, 0];
  function take(result) {
    for (const report of result.reports) console.log(report);
    for (const [name, count] of Object.entries(result.counts))
      totals[name] = (totals[name] ?? 0) + count;
    passed += result.passed;
    failed += result.reports.length;
  }

  const jobs = Math.min(groups.length, Number(JOBS || availableParallelism()));
  const workers = Array.from({ length: jobs }, (_, job) => {
    const workerData = { isHere, groups: groups.filter((_, index) => index % jobs === job) };
    const worker = new Worker(new URL(import.meta.url), { workerData }).on("message", take);
    return new Promise((resolve, reject) => worker.on("exit", resolve).on("error", reject));
  });
  await Promise.all(workers);

  console.log(
    Object.keys(totals)
      .sort()
      .map((name) => `${name} ${totals[name]}`)
      .join(", "),
  );
  console.log(`${passed} passed, ${failed} failed`);
  process.exitCode = failed > 0 || passed === 0 ? 1 : 0;
}

if (isMainThread) await main();
else
  for (const seeds of workerData.groups)
    for (const result of await runSeeds(seeds, workerData.isHere)) parentPort.postMessage(result);
