// A plain BullMQ consumer of all the run's queues. It notes each start and end of a job in a file that all consumers
// append to, so the file has them in their true order, also those of a process that is then killed.
import { openSync, writeSync } from 'node:fs';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { Cluster } from 'ioredis';

const { version, queues, journal, redis, prefix, inboxUrl, declineOneIn } = JSON.parse(process.argv[2]);
const { Worker, UnrecoverableError } = await import(version);
const FAILING_ATTEMPTS = 0.03;
const file = openSync(journal, 'a');
const note = (...entry) => writeSync(file, `${JSON.stringify([process.pid, Date.now(), ...entry])}\n`);

/** A few jobs are slow, so that their successors would overtake them if they could. */
async function work({ data }) {
  await (Math.random() < 0.02 ? sleep(10) : nextTurn());
  if (Math.random() < 1 / declineOneIn) throw new UnrecoverableError(`Event ${data.n} was declined`);
  if (Math.random() < FAILING_ATTEMPTS) throw new Error('Try again');
}

async function throughInbox() {
  const [{ withInbox }, { default: pg }] = await Promise.all([import('outdeck-sdk'), import('pg')]);
  const db = new pg.Pool({ connectionString: inboxUrl, max: 5 }).on('error', () => {});
  return withInbox({ db }, async (job, tx) => {
    await work(job);
    const values = [job.queueName, job.data.n, job.id, job.name];
    await tx.query('INSERT INTO effects (queue, n, id, name) VALUES ($1, $2, $3, $4)', values);
  });
}

const handle = inboxUrl ? await throughInbox() : work;

async function run(job) {
  const { queueName, data, id, name } = job;
  if (data.warmUp) return;
  note('start', queueName, data.n);
  try {
    await handle(job);
    note('done', queueName, data.n, id, name);
  } catch (error) {
    note('failed', queueName, data.n);
    throw error;
  }
}

const connection = redis.nodes
  ? new Cluster(redis.nodes, { redisOptions: { password: redis.password, maxRetriesPerRequest: null } })
  : { ...redis, retryStrategy: () => 50 };
for (const queue of queues) {
  new Worker(queue, run, {
    connection,
    prefix: prefix ?? 'bull',
    concurrency: 20,
    removeOnComplete: { count: 0 },
    removeOnFail: { count: 0 },
    runRetryDelay: 100,
    drainDelay: 1,
    lockDuration: inboxUrl ? 8_000 : 4_000,
    stalledInterval: 500,
    maxStalledCount: 1_000,
  }).on('error', () => {});
}
process.on('disconnect', () => process.exit());
