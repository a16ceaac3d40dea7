// What happens to a whole box in each round: the clock, a port's pause, kills and purges.
// It depends only on a seed's group, so a history that is rerun alone meets the same events.

import { randomFrom } from "./random.mjs";

export const ROUNDS = 8;
export const GROUP = 500;
export const DAY = 24 * 60;

// Times are minutes from the first round.
export function calendarOf(seed) {
  const { below, chance, pick } = randomFrom(Math.floor(seed / GROUP), 1);
  const [leap, purge, closed, killed] = [
    4 + below(ROUNDS - 4),
    2 + below(ROUNDS - 2),
    below(4),
    below(2),
  ];
  let now = 0;
  return Array.from({ length: ROUNDS }, (_, number) => {
    if (number > 0) now += number === leap ? 8 * DAY : pick([60, 60, 120]);
    return {
      number,
      now,
      purges: number === purge,
      deskPaused: number === closed || chance(15),
      kills: number === killed ? 6 : chance(20) ? 2 : 0,
    };
  });
}
