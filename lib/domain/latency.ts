/** Latencies are counted in buckets that grow by a quarter of a doubling, so a percentile is off by 9% at most. */
const BUCKETS_PER_DOUBLING = 4;

export function latencyBucket(milliseconds: number): number {
  return milliseconds <= 1 ? 0 : Math.round(Math.log2(milliseconds) * BUCKETS_PER_DOUBLING);
}

export function bucketMilliseconds(bucket: number): number {
  return 2 ** (bucket / BUCKETS_PER_DOUBLING);
}
