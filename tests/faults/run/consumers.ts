import * as bullmq6 from 'bullmq';
import * as bullmq5 from 'bullmq-5';
import * as earlyBullmq5 from 'bullmq-5-early';

/** For each queue, the BullMQ that consumes it and the other one, which pauses it. */
export const VERSIONS = {
  orders: { consumer: bullmq6, other: bullmq5 },
  payments: { consumer: bullmq5, other: bullmq6 },
  mail: { consumer: earlyBullmq5, other: bullmq6 },
  parcels: { consumer: bullmq6, other: earlyBullmq5 },
};
const FAIL_ONE_IN = 100;

/**
 * A plain BullMQ worker for each queue, which takes one job at a time, fails a few for good and removes them all.
 * They connect straight to Redis, so a job that runs twice was added twice.
 */
export function startConsumers(redisUrl, queues, { redisLosesData }) {
  const received = Object.fromEntries(queues.map((queue) => [queue, []]));
  // Only a Redis that loses data can have an active job that nobody is working on.
  const stalls = redisLosesData
    ? { lockDuration: 4_000, stalledInterval: 2_000, maxStalledCount: 1_000 }
    : { lockDuration: 3_600_000, skipStalledCheck: true };
  const workers = queues.map((queue) => {
    const { Worker, UnrecoverableError } = VERSIONS[queue].consumer;
    return new Worker(
      queue,
      async ({ data, id, name }) => {
        // BullMQ hands out an evicted job as an empty one. Completing it is the answer most likely to mislead.
        if (data.warmUp || (redisLosesData && data.n === undefined)) return;
        const failed = data.n % FAIL_ONE_IN === 0;
        received[queue].push({ n: data.n, id, name, failed });
        if (failed) throw new UnrecoverableError(`Event ${data.n} was declined`);
      },
      {
        connection: connectionTo(redisUrl),
        concurrency: 1,
        removeOnComplete: { count: 0 },
        removeOnFail: { count: 0 },
        runRetryDelay: 100,
        drainDelay: 1,
        ...stalls,
      },
    ).on('error', () => {});
  });
  return {
    received,
    count: () => Object.values(received).reduce((sum, jobs) => sum + jobs.length, 0),
    close: () => Promise.all(workers.map((worker) => worker.close(true))),
  };
}

/** Early releases of BullMQ 5 take no URL. */
export function connectionTo(redisUrl: string) {
  const { hostname, port } = new URL(redisUrl);
  return { host: hostname, port: Number(port), retryStrategy: () => 50 };
}
