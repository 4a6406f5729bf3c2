/** A stretch of time in which nothing began or ended, and which is drawn shorter than it was. */
interface Cut {
  from: number;
  to: number;
}

export interface TimeScale {
  start: number;
  end: number;
  cuts: Cut[];
  /** From 0 to 1. */
  placeOf(moment: number): number;
}

/** A stretch is cut if it is this many times as long as all the shorter ones together, and not brief. */
const CUT_FROM = 3;
const LEAST_CUT_MS = 500;
/** The share of the width that one cut takes, and that all of them may take together. */
const CUT_SHARE = 0.4;
const MOST_SHARE = 0.55;

/** Places moments on a line. A retry after an hour would shrink every other bar to nothing, so such waits are cut. */
export function timeScale(moments: number[]): TimeScale {
  const sorted = [...new Set(moments)].sort((a, b) => a - b);
  const [start = 0, end = 0] = [sorted[0], sorted.at(-1)];
  const stretches = sorted.slice(1).map((to, at) => ({ from: sorted[at] ?? to, to }));
  const cuts: Cut[] = [];
  let uncut = 0;
  for (const stretch of stretches.sort((a, b) => a.to - a.from - (b.to - b.from))) {
    const length = stretch.to - stretch.from;
    if (uncut > 0 && length > Math.max(LEAST_CUT_MS, CUT_FROM * uncut)) cuts.push(stretch);
    else uncut += length;
  }
  const cutShare = Math.min(CUT_SHARE, MOST_SHARE / cuts.length);
  return {
    start,
    end,
    cuts,
    placeOf(moment) {
      const passed = cuts.filter(({ to }) => to <= moment);
      const elapsed = passed.reduce((left, { from, to }) => left - (to - from), moment - start);
      return passed.length * cutShare + (elapsed / (uncut || 1)) * (1 - cuts.length * cutShare);
    },
  };
}
