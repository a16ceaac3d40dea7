// Looks for an order of events, among those that the manual allows, that explains what was seen.
//
// A schedule has a list for each instance in each round, of the option that is taken at each of its
// choices. Past the end of a list the first option is taken, which is nearly always right.

import { differences } from "./compare.mjs";
import { Mismatch, World } from "./world.mjs";

// The last round is searched alone first, since the choices of the others would crowd its own out.
const STAGES = [
  { isLastOnly: true, mostTries: 150 },
  { isLastOnly: false, mostTries: 1500 },
  { isLastOnly: true, mostTries: 5000 },
  { isLastOnly: false, mostTries: 10000 },
];

// Plays one more round. It adds to `choices` each choice that was made, with its number of options.
function play(world, round, schedule, choices) {
  const counts = {};
  const choose = (options) => {
    if (options.length === 1) return options[0];
    const { actor } = world;
    const list = `${round.number} ${actor}`;
    const index = (counts[list] = (counts[list] ?? -1) + 1);
    choices.push({ round: round.number, actor, list, index, options: options.length });
    return options[schedule[list]?.[index] ?? 0] ?? options[0];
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
  for (const { list, index, options } of candidates) {
    const taken = Array.from({ length: index + 1 }, (_, i) => schedule[list]?.[i] ?? 0);
    const rest = schedule[list]?.slice(index + 1) ?? [];
    for (let option = 0; option < options; option++) {
      if (option === taken[index]) continue;
      yield { ...schedule, [list]: taken.with(index, option) };
      if (rest.length > 0) yield { ...schedule, [list]: [...taken.with(index, option), ...rest] };
    }
  }
}

export class Explanation {
  constructor(child) {
    Object.assign(this, { child, world: new World(child), schedule: {}, rounds: [] });
  }

  // Takes in a round. If nothing explains it, returns how the nearest miss differs from it.
  extend(round) {
    this.rounds.push(round);
    return play(this.world, round, {}, []).length === 0 ? [] : this.search();
  }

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
  // An attempt that gets further than any before it is followed up at once, and the rest in turn.
  climb(best, from, mostTries) {
    const queue = [neighbours(best, from)];
    const tried = new Set();
    while (best.wrong.length > 0 && queue.length > 0 && tried.size < mostTries) {
      const { value: schedule, done } = queue[0].next();
      if (done) queue.shift();
      if (done || tried.has(JSON.stringify(schedule))) continue;
      tried.add(JSON.stringify(schedule));
      const attempt = replay(this.child, this.rounds, schedule);
      if (attempt.wrong.length === 0) return attempt;
      if (attempt.score > best.score) queue.unshift(neighbours((best = attempt), from));
      else queue.push(neighbours(attempt, from));
    }
    return best;
  }
}
