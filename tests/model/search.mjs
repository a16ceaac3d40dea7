// Looks for an order of events, among those that the manual allows, that explains what was seen.
//
// A schedule has a list for each round, of the option that is taken at each choice. Past the end of
// its list a round takes the first option, which is nearly always right.

import { differences } from "./compare.mjs";
import { Mismatch, World } from "./world.mjs";

const MOST_TRIES = 20000;
const MOST_TRIES_IN_ROUND = 5000;

// Plays one more round. It adds to `choices` each choice that was made, with its number of options.
function play(world, round, taken, choices) {
  let index = 0;
  const choose = (options) => {
    if (options.length === 1) return options[0];
    choices.push({ round: round.number, index, options: options.length, matched: world.matched });
    return options[taken[index++] ?? 0] ?? options[0];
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
    attempt.wrong = play(attempt.world, round, schedule[round.number] ?? [], attempt.choices);
    if (attempt.wrong.length > 0) break;
  }
  attempt.score =
    1000 * attempt.world.round.number + 10 * attempt.world.matched - attempt.wrong.length;
  return attempt;
}

// The schedules that differ from an attempt's in one choice from a round on, the latest first.
// The rest of that round's choices may depend on that one or not, so they are both dropped and kept.
function* neighbours({ schedule, choices }, from) {
  for (const { round, index, options } of choices.toReversed()) {
    if (round < from) return;
    const taken = Array.from({ length: index + 1 }, (_, i) => schedule[round]?.[i] ?? 0);
    const rest = schedule[round]?.slice(index + 1) ?? [];
    for (let option = 0; option < options; option++) {
      if (option === taken[index]) continue;
      yield { ...schedule, [round]: taken.with(index, option) };
      if (rest.length > 0) yield { ...schedule, [round]: [...taken.with(index, option), ...rest] };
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
    return play(this.world, round, [], []).length === 0 ? [] : this.search();
  }

  // The last round is searched alone first, since the choices of the others would crowd its own out.
  search() {
    const first = replay(this.child, this.rounds, this.schedule);
    let best = this.climb(first, this.rounds.length - 1, MOST_TRIES_IN_ROUND);
    if (best.wrong.length > 0) best = this.climb(first, 0, MOST_TRIES);
    if (best.wrong.length === 0) [this.world, this.schedule] = [best.world, best.schedule];
    return best.wrong;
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
