import { createHash } from 'node:crypto';

/** Seeded choices. Each name has a stream of its own, so one actor's pace does not change another's choices. */
export function dice(seed, name) {
  let state = (createHash('sha256').update(`${seed} ${name}`).digest().readUInt32BE() % 2_147_483_646) + 1;
  const fraction = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  const between = (low, high) => low + Math.floor(fraction() * (high - low + 1));
  return {
    between,
    chance: (probability) => fraction() < probability,
    pick: (choices) => choices[between(0, choices.length - 1)],
    shuffle: (items) =>
      items
        .map((item) => [fraction(), item])
        .sort(([a], [b]) => a - b)
        .map(([, item]) => item),
  };
}
