import { setTimeout as sleep } from 'node:timers/promises';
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
 * When Redis is full, an early BullMQ 5 leaves a failing job, or the next one that it fetched, active with nobody on
 * it. Its check for stalled jobs would run that job again later, which the checker would blame on the relay.
 */
function failDespiteFullRedis(job: earlyBullmq5.Job): void {
  const moveToFailed = job.moveToFailed.bind(job);
  job.moveToFailed = async (error, token) => {
    try {
      return await moveToFailed(error, token, false);
    } catch (refusal) {
      if (!/OOM|EXECABORT/.test(String(refusal)) || !(await job.isActive())) throw refusal;
      await sleep(50);
      return job.moveToFailed(error, token);
    }
  };
}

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
      async (job) => {
        const { data, id, name } = job;
        // BullMQ hands out an evicted job as an empty one. Completing it is the answer most likely to mislead.
        if (data.warmUp || (redisLosesData && data.n === undefined)) return;
        const failed = data.n % FAIL_ONE_IN === 0;
        received[queue].push({ n: data.n, id, name, failed, at: performance.now() });
        if (!failed) return;
        if (Worker === earlyBullmq5.Worker) failDespiteFullRedis(job);
        throw new UnrecoverableError(`Event ${data.n} was declined`);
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
