// Looks for an order of events, among those that the manual allows, that explains what was seen.
//
// A schedule has a list for each instance in each round, of the option that is `taken` at each
// choice. A choice is named by how far its threads have got, so a change to an earlier one seldom
// disturbs it. Where a list is silent the first option is taken, which is nearly always right.
//
// A list may also have `paces`, which put all the moves of some branches first or last: that would
// otherwise take a choice for each move that they pass. Its `halts` do the like for single moves,
// which are made only when no other is left. With a `horizon`, its commits are ordered by the undos
// that are seen in the rounds before that one. With `wasCut`, it leaves unfinished what it can.
//
// Changing one choice at a time fails where an earlier round needs several changes together, since
// none of them gains anything alone. So as a last resort, earlier rounds are played at random.

import { differences } from "./compare.mjs";
import { randomFrom } from "./random.mjs";
import { Mismatch, World } from "./world.mjs";

// The round that went wrong is searched alone first, since the choices of the others would crowd
// its own out. A `hasty` stage follows up each gain at once, and the others look for a greater one.
const STAGES = [
  { isLastOnly: true, isHasty: true, mostTries: 150 },
  { isLastOnly: false, isHasty: false, mostTries: 2000 },
  { isLastOnly: true, isHasty: true, mostTries: 2500 },
  { isLastOnly: false, isHasty: true, mostTries: 10000 },
];

// How often a round is played at random, and how each new outcome of that is followed up.
const MOST_SHUFFLES = 20000;
const MOST_FOLLOW_UPS = 400;
const FOLLOW_UP = { isLastOnly: true, isHasty: true, mostTries: 300 };

// Moves that stop other branches come late. Only the stronger paces put a branch past those.
const STOPPING = 100;
const PACES = [1, -1, 2 * STOPPING, -2 * STOPPING];

// Reorders the moves that branches make, among themselves.
function paced(options, paces) {
  const paceOf = ({ path, stopsOthers }) =>
    (paces.findLast((pace) => path.startsWith(pace.path))?.weight ?? 0) + stopsOthers * STOPPING;
  const moves = options.filter((move) => move?.path).sort((a, b) => paceOf(a) - paceOf(b));
  return options.map((move) => (move?.path ? moves.shift() : move));
}

function halted(options, halts) {
  const isHalted = (move) => halts.includes(move?.place);
  return [...options.filter((move) => !isHalted(move)), ...options.filter(isHalted)];
}

// Puts last the ends that a kill has probably cut short: those of statements, and those of steps
// that a later round repeats.
function unfinished(options, later) {
  const isRepeated = (move) =>
    move?.isAskedAgain ||
    (move?.key &&
      later.some(({ seen }) =>
        seen.effects.get(`${move.tag} step`)?.some(({ key }) => key === move.key),
      ));
  return [...options.filter((move) => !isRepeated(move)), ...options.filter(isRepeated)];
}

// Puts first the commit whose undo is seen last. `made` has the undos of the earlier commits.
function foreseen(options, rounds, made) {
  const [first] = options;
  if (!first?.undo) return options;
  const { channel } = first.undo;
  const seen = rounds.flatMap(({ seen }) => seen.effects.get(`${first.tag} ${channel}`) ?? []);
  const placeOf = ({ undo: { text } }) => {
    const places = [...seen.keys()].filter((place) => seen[place].text === text);
    return places.at(-1 - made.filter((other) => other === text).length) ?? Infinity;
  };
  const rivals = options.filter((move) => move.undo?.channel === channel);
  const last = rivals.reduce((a, b) => (placeOf(b) > placeOf(a) ? b : a));
  return [last, ...options.filter((move) => move !== last)];
}

// Plays one more round. It adds to `choices` each choice, with the branch of each option.
// If `improvise` is given, that makes the choices, and they are added to the schedule.
function play(world, rounds, round, schedule, choices, improvise) {
  const counts = {};
  const made = [];
  const note = (move) => (move?.undo && made.push(move.undo.text), move);
  const choose = (options) => {
    if (options.length === 1) return note(options[0]);
    const { actor } = world;
    const list = `${round.number} ${actor}`;
    const stem = `${list} ${options.map((move) => move?.place)}`;
    const name = `${stem} ${(counts[stem] = (counts[stem] ?? 0) + 1)}`;
    if (improvise) (schedule[list] ??= { taken: {} }).taken[name] = improvise(options.length);
    const { taken = {}, paces, halts, horizon, wasCut } = schedule[list] ?? {};
    const paths = options.map((move) => move?.path);
    if (paces) options = paced(options, paces);
    if (horizon) options = foreseen(options, rounds.slice(round.number, horizon), made);
    if (wasCut) options = unfinished(options, rounds.slice(round.number + 1, horizon));
    if (halts) options = halted(options, halts);
    const move = options[taken[name] ?? 0] ?? options[0];
    choices.push({ round: round.number, actor, list, name, paths, place: move?.place });
    return note(move);
  };
  try {
    world.play(round, choose);
  } catch (error) {
    if (error instanceof Mismatch) return [error.message];
    throw error;
  }
  return differences(world);
}

function replay(child, rounds, schedule, shuffle) {
  const attempt = { world: new World(child), schedule, choices: [] };
  for (const round of rounds) {
    const improvise = shuffle?.round === round.number && shuffle.improvise;
    attempt.wrong = play(attempt.world, rounds, round, schedule, attempt.choices, improvise);
    if (attempt.wrong.length > 0) break;
  }
  attempt.score =
    1000 * attempt.world.round.number + 10 * attempt.world.matched - attempt.wrong.length;
  return attempt;
}

// The schedules that differ from an attempt's in one choice from a round on: first those of the
// instance that went wrong, and the latest first. The rest of that list may depend on that choice
// or not, so it is both dropped and kept.
function* neighbours({ schedule, choices, wrong, world }, from) {
  const isSuspect = ({ actor }) => wrong[0].startsWith(`${actor} `);
  const candidates = choices
    .filter(({ round }) => round >= from)
    .reverse()
    .sort((a, b) => isSuspect(b) - isSuspect(a));
  for (const [list, choices] of groupedByList(candidates)) {
    const { taken = {}, paces, halts, horizon } = schedule[list] ?? {};
    yield { ...schedule, [list]: { horizon: world.round.number + 1 } };
    yield { ...schedule, [list]: { horizon: world.round.number + 1, wasCut: true } };
    for (const path of new Set(choices.flatMap(({ paths }) => paths)))
      for (const weight of path ? PACES : []) {
        const pace = { path, weight: weight * (1 + (paces?.length ?? 0)) };
        yield { ...schedule, [list]: { horizon, halts, paces: [...(paces ?? []), pace] } };
      }
    for (const { place } of choices)
      if (place && !halts?.includes(place))
        yield { ...schedule, [list]: { ...schedule[list], halts: [...(halts ?? []), place] } };
    for (const [later, { name, paths }] of choices.entries()) {
      const names = choices.slice(later + 1).map(({ name }) => name);
      const earlier = Object.entries(taken).filter(([other]) => names.includes(other));
      const hasRest = choices.slice(0, later).some(({ name }) => taken[name]);
      for (const option of paths.keys()) {
        if (option === (taken[name] ?? 0)) continue;
        for (const others of hasRest ? [taken, Object.fromEntries(earlier)] : [taken])
          yield { ...schedule, [list]: { ...schedule[list], taken: { ...others, [name]: option } } };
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
    return play(this.world, this.rounds, round, {}, []).length === 0;
  }

  // If nothing explains the rounds, returns how the nearest miss differs from them.
  search() {
    const first = replay(this.child, this.rounds, this.schedule);
    let nearest = first;
    for (const best of this.attempts(first)) {
      if (best.score > nearest.score) nearest = best;
      if (best.wrong.length > 0) continue;
      [this.world, this.schedule] = [best.world, best.schedule];
      return [];
    }
    return nearest.wrong;
  }

  *attempts(first) {
    for (const stage of STAGES) yield this.climb(first, stage);
    yield* this.shuffles(first);
  }

  // Looks for other ways through the rounds that had choices, and searches on from each new one.
  *shuffles({ schedule, choices }) {
    const { below, chance, pick } = randomFrom(0, 5);
    const numbers = [...new Set(choices.map(({ round }) => round))];
    const outcomes = new Set();
    for (let tries = 0; numbers.length > 0 && tries < MOST_SHUFFLES; tries++) {
      const round = pick(numbers);
      const boldness = pick([10, 30, 100]);
      const improvise = (count) => (chance(boldness) ? below(count) : 0);
      const others = Object.entries(schedule).filter(([list]) => !list.startsWith(`${round} `));
      const { child, rounds } = this;
      const attempt = replay(child, rounds, Object.fromEntries(others), { round, improvise });
      const outcome = `${attempt.score} ${attempt.choices.at(-1)?.name} ${attempt.wrong}`;
      const isThrough = attempt.world.round.number > round;
      if (attempt.wrong.length === 0) yield attempt;
      if (!isThrough || outcomes.has(outcome)) continue;
      if (outcomes.add(outcome).size > MOST_FOLLOW_UPS) return;
      yield this.climb(attempt, FOLLOW_UP);
    }
  }

  // Changes choices, and returns the attempt that got furthest. Those that get further than any
  // before, or as far with a new miss, are followed up next, and the rest wait their turn.
  climb(best, { isLastOnly, isHasty, mostTries }) {
    const from = isLastOnly ? best.world.round.number : 0;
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
      const isGain = attempt.score > best.score;
      const place = isGain && isHasty ? 0 : isGain || isNovel ? 1 : queue.length;
      queue.splice(place, 0, neighbours(attempt, from));
      if (isGain) best = attempt;
    }
    return best;
  }
}
