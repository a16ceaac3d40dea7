// main.mjs write|check FIRST-SEED COUNT, in a folder where ./step adds to the file `steps`.
import { readFileSync, writeFileSync } from "node:fs";
import { generate, toText } from "./generate.mjs";
import { model } from "./model.mjs";

const [verb, first, count] = process.argv.slice(2);
const seeds = Array.from({ length: Number(count) }, (_, i) => Number(first) + i);
const linesOf = (file) => readFileSync(file, "utf8").split("\n").filter(Boolean);

// A step that was repeated after a kill has one key, and counts where it last ran.
function stepsOf(name, lines) {
  const byKey = new Map();
  for (const [flow, key, ...step] of lines.map((line) => line.split(" "))) {
    if (flow !== name) continue;
    if (byKey.has(key) && byKey.get(key) !== step.join(" ")) throw new Error(`${name}: two steps have the key ${key}`);
    byKey.delete(key);
    byKey.set(key, step.join(" "));
  }
  return [...byKey.values()];
}

function check(seed, lines, instances) {
  const name = `f${seed}`;
  const seen = stepsOf(name, lines);
  const expected = [];
  const outcome = {};
  for (const step of model(generate(seed), () => seen[expected.length], outcome)) expected.push(step);
  const { state, undone, reason } = instances.find(({ flow }) => flow === name);
  const [want, got] = [[...expected, outcome.state, outcome.undone], [...seen, state, undone]].map(String);
  if (want === got) return expected;
  console.log(`${toText(name, generate(seed))}\nexpected: ${want}\nseen:     ${got}\nreason: ${reason}`);
  process.exit(1);
}

if (verb === "write") {
  for (const seed of seeds)
    writeFileSync(`f${seed}.flow`, toText(`f${seed}`, generate(seed)).replaceAll("./step", `./step f${seed}`));
} else {
  const lines = linesOf("steps");
  const instances = linesOf("ends").map((line) => JSON.parse(line));
  const steps = seeds.flatMap((seed) => check(seed, lines, instances));
  console.log(`${steps.length} steps, ${steps.filter((step) => step.startsWith("undo-")).length} undos`);
}
