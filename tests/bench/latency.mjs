// latency.mjs: puts one order at a time on descriptor 1, each when stdin brings news of the last,
// and leaves the median time between the two in the file `figure`.
import { readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const orders = readFileSync("orders", "utf8").trimEnd().split("\n");
const news = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const times = [];
for (const order of orders) {
  const began = performance.now();
  process.stdout.write(`${order}\n`);
  await news.next();
  times.push(performance.now() - began);
}
writeFileSync("figure", `${times.sort((a, b) => a - b)[times.length >> 1]}\n`);
process.exit();
