export interface Backoff {
  firstMs: number;
  maxMs: number;
}

/** The wait after the given number of failures in a row: it doubles, and jitter takes off up to half. */
export function backoffMs(failures: number, { firstMs, maxMs }: Backoff, random: () => number = Math.random): number {
  const ceiling = Math.min(maxMs, firstMs * 2 ** (failures - 1));
  return Math.round(ceiling * (1 - random() / 2));
}
