import { setTimeout as sleep } from 'node:timers/promises';
import { Link } from '../../support/link';
import { connectionTo, VERSIONS } from './consumers';

/** Text in every payload of the run, by which a link knows a request that adds jobs. */
const JOBS = 'fault-run';

/** Holds the next request with this text from any relay, so that the fault lands inside a real batch. */
async function ambush({ relays, signal }, server, text, stage) {
  const passage = await Link.catch(
    relays.map((relay) => relay[server]),
    text,
    stage,
    signal,
  );
  return { passage, relay: relays.find((relay) => relay[server] === passage.link) };
}

const killAt = (server, text, stage) => async (stand) => {
  const { passage, relay } = await ambush(stand, server, text, stage);
  await relay.kill();
  passage.cut();
};

const cutAt = (server, text, stage) => async (stand) => (await ambush(stand, server, text, stage)).passage.cut();

const freezeAt = (stage) => async (stand, roll) => {
  const { passage, relay } = await ambush(stand, 'redis', JOBS, stage);
  const thaw = relay.freeze();
  // A long freeze outlasts the relay's hold on its queue, so it wakes to find another in its place.
  await sleep(roll.chance(stand.longFreezes) ? roll.between(22_000, 30_000) : roll.between(200, 2_000));
  passage.release();
  thaw();
};

const outage = (server, begin) => async (stand, roll) => {
  const link = roll.pick(stand.relays)[server];
  link[begin]();
  await sleep(roll.between(100, 2_000));
  link.restore();
};

const infoOf = async (redis, field: string): Promise<number> =>
  Number(new RegExp(`^${field}:(\\d+)`, 'm').exec(await redis.info())[1]);

async function pauseAndResume({ redisServer }, roll): Promise<void> {
  const name = roll.pick(Object.keys(VERSIONS));
  const queues = roll
    .shuffle(Object.values(VERSIONS[name]))
    .map(({ Queue }) => new Queue(name, { connection: connectionTo(redisServer.url) }).on('error', () => {}));
  try {
    await queues[0].pause();
    await sleep(roll.between(100, 800));
    await queues[1].resume();
  } finally {
    await Promise.all(queues.map((queue) => queue.close()));
  }
}

export const MIXED_PAUSE = 'one BullMQ version pauses a queue and another resumes it';

/** Faults under which no job may be lost, doubled or reordered. Each ends with its damage undone. */
export const faults = {
  'SIGKILL at any moment': (stand, roll) => roll.pick(stand.relays).kill(),
  'SIGKILL before Redis gets the batch': killAt('redis', JOBS, 'request'),
  'SIGKILL after Redis took the batch': killAt('redis', JOBS, 'reply'),
  'SIGSTOP before Redis gets the batch': freezeAt('request'),
  'SIGSTOP after Redis took the batch': freezeAt('reply'),
  'batch lost on the way to Redis': cutAt('redis', JOBS, 'request'),
  'reply from Redis lost': cutAt('redis', JOBS, 'reply'),
  async 'batch reaches Redis after its sender gave up'(stand, roll) {
    const { passage } = await ambush(stand, 'redis', JOBS, 'request');
    await sleep(50);
    passage.abandon();
    await sleep(roll.between(0, 1_500));
    passage.release();
  },
  async 'Postgres connections drop while Redis takes the batch'(stand, roll) {
    const { passage, relay } = await ambush(stand, 'redis', JOBS, roll.pick(['request', 'reply']));
    for (const connection of relay.postgres.passages) connection.cut();
    await sleep(roll.between(0, 1_000));
    passage.release();
  },
  "relay's COMMIT lost": cutAt('postgres', 'COMMIT', 'request'),
  "reply to the relay's COMMIT lost": cutAt('postgres', 'COMMIT', 'reply'),
  async "producer's COMMIT or its reply lost"({ producerLink, signal }, roll) {
    (await Link.catch([producerLink], 'COMMIT', roll.pick(['request', 'reply']), signal)).cut();
  },
  'Redis unreachable': outage('redis', 'sever'),
  'Redis silent': outage('redis', 'silence'),
  'Postgres unreachable': outage('postgres', 'sever'),
  'Postgres restarts': ({ postgres, inTurn }, roll) =>
    inTurn(postgres, async () => {
      // A fast shutdown, or a crash with recovery.
      await postgres.stop(roll.pick(['SIGINT', 'SIGQUIT']));
      await postgres.start();
    }),
  [MIXED_PAUSE]: (stand, roll) => stand.inTurn(stand.redis, () => pauseAndResume(stand, roll)),
  'Redis is full': ({ redis, inTurn }, roll) =>
    inTurn(redis, async () => {
      const used = await infoOf(redis, 'used_memory');
      await redis.config('SET', 'maxmemory', roll.pick([1, used + 20_000]));
      await sleep(roll.between(300, 2_000));
      await redis.config('SET', 'maxmemory', 0);
    }),
};

export const KILLED_CONSUMER = 'SIGKILL of a consumer';

/** Faults for runs whose consumers are processes. */
export const consumerFaults = {
  [KILLED_CONSUMER]: (stand, roll) => whileJobsWait(stand, () => stand.consumers.kill(roll.between(0, 2))),
};

/** Faults in which Redis forgets jobs that it had confirmed. */
export const losses = {
  'Redis is flushed': (stand) => stand.inTurn(stand.redis, () => whileJobsWait(stand, () => stand.redis.flushall())),
  'Redis restarts from an old snapshot': (stand, roll) =>
    stand.inTurn(stand.redis, async () => {
      await stand.redis.save();
      await sleep(roll.between(100, 1_500));
      await whileJobsWait(stand, async () => {
        await stand.redisServer.stop('SIGKILL');
        await stand.redisServer.start();
      });
    }),
  'Redis evicts keys': ({ redis, tally, ...stand }, roll) =>
    stand.inTurn(redis, async () => {
      const before = await infoOf(redis, 'evicted_keys');
      await redis.config('SET', 'maxmemory-policy', roll.pick(['allkeys-lru', 'allkeys-random']));
      // The limit falls in small steps, so that some keys go and others stay.
      for (let left = roll.between(3, 12); left > 0 || (await infoOf(redis, 'evicted_keys')) === before; left--) {
        await whileJobsWait(stand, async () => {
          await redis.config('SET', 'maxmemory', (await infoOf(redis, 'used_memory')) - roll.between(1_000, 200_000));
          await sleep(roll.between(5, 50));
          await redis.config('SET', 'maxmemory', 0);
        });
      }
      await redis.config('SET', 'maxmemory-policy', 'noeviction');
      tally.evictedKeys += (await infoOf(redis, 'evicted_keys')) - before;
    }),
};

/** Strikes just after a batch was added, and lets its sender hear that Redis has it. */
async function whileJobsWait(stand, strike) {
  const { passage } = await ambush(stand, 'redis', JOBS, 'reply');
  passage.release();
  await strike();
}
