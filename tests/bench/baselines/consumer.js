// A consumer with an empty handler. Its arguments are the library, the number of the last message that is timed, and
// pg-boss's batch size. It prints when the timed jobs began and ended, and every job's number in the order they ran.
import { setTimeout as sleep } from 'node:timers/promises';

const CONCURRENCY = 20;
/** Long enough for a job that runs twice to show. */
const LINGER_MS = 250;
const [library, count, batchSize] = [process.argv[2], Number(process.argv[3]), Number(process.argv[4])];
const ran = [];
const timed = new Set();
let firstAt;

async function handle({ data: { n } }) {
  ran.push(n);
  if (n > count || timed.has(n)) return;
  firstAt ??= Date.now();
  if (timed.add(n).size < count) return;
  const lastAt = Date.now();
  setTimeout(() => console.log(JSON.stringify({ firstAt, lastAt, ran })), LINGER_MS);
}

const libraries = {
  async bullmq() {
    const { Worker } = await import('bullmq');
    const connection = { url: process.env.REDIS_URL };
    await new Worker('orders', handle, {
      connection,
      concurrency: CONCURRENCY,
      removeOnComplete: { count: 0 },
    }).waitUntilReady();
  },
  async groupmq() {
    const [{ Queue, Worker }, { Redis }] = await Promise.all([import('groupmq'), import('ioredis')]);
    const queue = new Queue({ redis: new Redis(process.env.REDIS_URL), namespace: 'orders', keepCompleted: 0 });
    new Worker({ queue, handler: handle, concurrency: CONCURRENCY });
  },
  // Its own `work` sleeps half a second after each batch that is not full, which on one key is every batch.
  async 'pg-boss'() {
    const { PgBoss } = await import('pg-boss');
    const boss = await new PgBoss({
      connectionString: process.env.DATABASE_URL,
      supervise: false,
      schedule: false,
    }).start();
    async function work() {
      while (timed.size < count) {
        const jobs = await boss.fetch('orders', { batchSize });
        await Promise.all(jobs.map(handle));
        await (jobs.length > 0
          ? boss.complete(
              'orders',
              jobs.map((job) => job.id),
            )
          : sleep(5));
      }
    }
    void work();
  },
};

await libraries[library]();
console.log('ready');
