import { formatCompact, formatCount } from './format';
import type { Count } from './messages';

/** An estimate is shown only if it is this close to the truth. */
const TOLERANCE = 0.1;
/** How many standard errors must fit in the tolerance. */
const STANDARD_ERRORS = 2.5;

/** So many rows are worth counting one by one where a sample leaves their number in doubt. */
export const EXACT_IN_DOUBT = 80_000;

export function totalOf(counts: readonly Count[]): Count {
  const sum = (of: (count: Count) => number): number => counts.reduce((total, count) => total + of(count), 0);
  if (!counts.some(({ atLeast }) => atLeast))
    return { count: sum(({ count }) => count), exact: counts.every(({ exact }) => exact) };
  return lowerBound(sum(({ count, exact, atLeast }) => (exact || atLeast ? count : count / (1 + TOLERANCE))));
}

export function lowerBound(count: number): Count {
  return { count: Math.floor(count), exact: false, atLeast: true };
}

/** What a sample saw. A range of ids was cut into strides, and one window of ids was read in each. */
export interface Sighting {
  /** Matches outside that range, which were counted in full. */
  counted: number;
  /** The matches in each window. */
  hits: number[];
  width: number;
  stride: number;
}

/** Whether an estimate with this variance is close enough to be shown. */
export function isTrusted(likely: number, variance: number): boolean {
  return STANDARD_ERRORS * Math.sqrt(variance) <= TOLERANCE * likely;
}

/** Scales a sample up. `likely` is the best guess, and `shown` is a lower bound unless that guess can be trusted. */
export function estimate({ counted, hits, width, stride }: Sighting): { likely: number; shown: Count } {
  const sum = (of: (hit: number, at: number) => number): number => hits.reduce((all, hit, at) => all + of(hit, at), 0);
  const seen = sum((hit) => hit);
  const weight = stride / width;
  const likely = Math.round(counted + seen * weight);
  // Neighbouring windows differ where matches come in bursts. The last term allows for a burst that no window met.
  const variance = sum((hit, at) => (hit - (hits[at - 1] ?? hit)) ** 2 / 2) * (1 - 1 / weight) + width ** 2 / 4;
  if (isTrusted(likely, variance * weight ** 2)) return { likely, shown: { count: likely, exact: false } };
  // The square root of a count of rare events has a standard error of a half, so this goes four of them down.
  const bursts = seen === 0 ? 0 : seen ** 2 / sum((hit) => hit ** 2);
  const share = Math.max(0, 1 - 2 / Math.sqrt(bursts)) ** 2;
  return { likely, shown: lowerBound(counted + Math.max(seen, seen * weight * share)) };
}

/** 1,204 or ~12.1K or 12K+, for a screen. */
export function formatEstimate({ count, exact, atLeast }: Count): string {
  if (exact) return formatCount(count);
  if (!atLeast) return `~${formatCompact(count)}`;
  // A lower bound must not be rounded up.
  const unit = 10 ** Math.max(0, String(count).length - 2);
  return `${formatCompact(count - (count % unit))}+`;
}

/** What goes before a count in a sentence. */
export function qualifierOf({ exact, atLeast }: Count): string {
  if (atLeast) return 'at least ';
  return exact ? '' : 'about ';
}
