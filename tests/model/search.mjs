// Looks for an order of events, among those that the manual allows, that explains what was seen.
//
// A schedule has a list for each instance in each round, of the option that is taken at each of its
// choices. Past the end of a list the first option is taken, which is nearly always right.
// A list may also have `paces`, which put all the moves of some branches first or last: that would
// otherwise take a choice for each move that they pass.

import { differences } from "./compare.mjs";
import { Mismatch, World } from "./world.mjs";

// The last round is searched alone first, since the choices of the others would crowd its own out.
const STAGES = [
  { isLastOnly: true, mostTries: 150 },
  { isLastOnly: false, mostTries: 1500 },
  { isLastOnly: true, mostTries: 2500 },
  { isLastOnly: false, mostTries: 5000 },
];

// Reorders the moves that branches make, among themselves.
function paced(options, paces) {
  const paceOf = ({ path }) => paces.findLast((pace) => path.startsWith(pace.path))?.weight ?? 0;
  const moves = options.filter((move) => move?.path).sort((a, b) => paceOf(a) - paceOf(b));
  return options.map((move) => (move?.path ? moves.shift() : move));
}

// Plays one more round. It adds to `choices` each choice, with the branch of each option.
function play(world, round, schedule, choices) {
  const counts = {};
  const choose = (options) => {
    if (options.length === 1) return options[0];
    const { actor } = world;
    const list = `${round.number} ${actor}`;
    const index = (counts[list] = (counts[list] ?? -1) + 1);
    const { taken = [], paces } = schedule[list] ?? {};
    choices.push({ round: round.number, actor, list, index, paths: options.map((o) => o?.path) });
    if (paces) options = paced(options, paces);
    return options[taken[index] ?? 0] ?? options[0];
  };
  try {
    world.play(round, choose);
  } catch (error) {
    if (error instanceof Mismatch) return [error.message];
    throw error;
  }
  return differences(world);
}

function replay(child, rounds, schedule) {
  const attempt = { world: new World(child), schedule, choices: [] };
  for (const round of rounds) {
    attempt.wrong = play(attempt.world, round, schedule, attempt.choices);
    if (attempt.wrong.length > 0) break;
  }
  attempt.score =
    1000 * attempt.world.round.number + 10 * attempt.world.matched - attempt.wrong.length;
  return attempt;
}

// The schedules that differ from an attempt's in one choice from a round on: first those of the
// instance that went wrong, and the latest first. The rest of that list may depend on that choice
// or not, so it is both dropped and kept.
function* neighbours({ schedule, choices, wrong }, from) {
  const isSuspect = ({ actor }) => wrong[0].startsWith(`${actor} `);
  const candidates = choices
    .filter(({ round }) => round >= from)
    .reverse()
    .sort((a, b) => isSuspect(b) - isSuspect(a));
  for (const [list, choices] of groupedByList(candidates)) {
    const { taken = [], paces } = schedule[list] ?? {};
    for (const path of new Set(choices.flatMap(({ paths }) => paths)))
      for (const sign of path ? [1, -1] : []) {
        const pace = { path, weight: sign * (1 + (paces?.length ?? 0)) };
        yield { ...schedule, [list]: { paces: [...(paces ?? []), pace] } };
      }
    for (const { index, paths } of choices) {
      const start = Array.from({ length: index + 1 }, (_, i) => taken[i] ?? 0);
      const rest = taken.slice(index + 1);
      for (const option of paths.keys()) {
        if (option === start[index]) continue;
        const changed = start.with(index, option);
        yield { ...schedule, [list]: { paces, taken: changed } };
        if (rest.length > 0) yield { ...schedule, [list]: { paces, taken: [...changed, ...rest] } };
      }
    }
  }
}

function groupedByList(choices) {
  const groups = new Map(choices.map(({ list }) => [list, []]));
  for (const choice of choices) groups.get(choice.list).push(choice);
  return groups;
}

export class Explanation {
  constructor(child) {
    Object.assign(this, { child, world: new World(child), schedule: {}, rounds: [] });
  }

  // Takes in a round, and says whether the first options explain it.
  extend(round) {
    this.rounds.push(round);
    return play(this.world, round, {}, []).length === 0;
  }

  // If nothing explains the rounds, returns how the nearest miss differs from them.
  search() {
    const first = replay(this.child, this.rounds, this.schedule);
    let nearest = first;
    for (const { isLastOnly, mostTries } of STAGES) {
      const best = this.climb(first, isLastOnly ? this.rounds.length - 1 : 0, mostTries);
      if (best.score > nearest.score) nearest = best;
      if (best.wrong.length > 0) continue;
      [this.world, this.schedule] = [best.world, best.schedule];
      return [];
    }
    return nearest.wrong;
  }

  // Changes the choices from a round on, and returns the attempt that got furthest.
  // An attempt that gets further than any before it is followed up at once. One that gets as far
  // and misses in a new way is next, and the rest wait their turn.
  climb(best, from, mostTries) {
    const queue = [neighbours(best, from)];
    const tried = new Set();
    const misses = new Set([best.wrong.join()]);
    while (best.wrong.length > 0 && queue.length > 0 && tried.size < mostTries) {
      const { value: schedule, done } = queue[0].next();
      if (done) queue.shift();
      if (done || tried.has(JSON.stringify(schedule))) continue;
      tried.add(JSON.stringify(schedule));
      const attempt = replay(this.child, this.rounds, schedule);
      if (attempt.wrong.length === 0) return attempt;
      const isNovel = attempt.score >= best.score && !misses.has(attempt.wrong.join());
      misses.add(attempt.wrong.join());
      if (attempt.score > best.score) queue.unshift(neighbours((best = attempt), from));
      else queue.splice(isNovel ? 1 : queue.length, 0, neighbours(attempt, from));
    }
    return best;
  }
}
