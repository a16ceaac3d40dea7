// Random choices that depend on nothing but a few whole numbers, so that a seed can be rerun.

export function randomFrom(...seeds) {
  let state = 0;
  const next = () => {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (bits ^ (bits >>> 16)) >>> 0;
  };
  for (const seed of seeds) state = next() ^ seed;

  const below = (limit) => next() % limit;
  return {
    below,
    chance: (percent) => next() / 2 ** 32 < percent / 100,
    pick: (items) => items[below(items.length)],
    some: (least, most, make) =>
      Array.from({ length: least + below(most - least + 1) }, (_, i) => make(i)),

    // Picks a name from an object of weights, in which false counts as zero.
    weighted(weights) {
      let left = below(Object.values(weights).reduce((sum, weight) => sum + weight));
      return Object.keys(weights).find((name) => (left -= weights[name]) < 0);
    },
  };
}
