import { Worker } from 'bullmq';

/**
 * A plain BullMQ worker for each queue, which takes one job at a time and removes it when done.
 * They connect straight to Redis, so a job that runs twice was added twice.
 */
export function startConsumers(redisUrl, queues, { redisLosesData }) {
  const received = Object.fromEntries(queues.map((queue) => [queue, []]));
  // Only an old snapshot can bring back an active job that nobody is working on.
  const stalls = redisLosesData
    ? { lockDuration: 4_000, stalledInterval: 2_000, maxStalledCount: 1_000 }
    : { lockDuration: 3_600_000, skipStalledCheck: true };
  const workers = queues.map((queue) =>
    new Worker(
      queue,
      async ({ data, id, name }) => {
        received[queue].push({ n: data.n, id, name });
      },
      {
        connection: { url: redisUrl, retryStrategy: () => 50 },
        concurrency: 1,
        removeOnComplete: { count: 0 },
        runRetryDelay: 100,
        drainDelay: 1,
        ...stalls,
      },
    ).on('error', () => {}),
  );
  return {
    received,
    count: () => Object.values(received).reduce((sum, jobs) => sum + jobs.length, 0),
    close: () => Promise.all(workers.map((worker) => worker.close(true))),
  };
}
