// Cases that need two things to go wrong at once, and that the fault run is unlikely to meet.
import * as bullmq6 from 'bullmq';
import * as bullmq5 from 'bullmq-5';
import * as earlyBullmq5 from 'bullmq-5-early';
import { expect, onTestFinished, test, vi } from 'vitest';
import { drain } from '@/lib/operations/drain';
import { Sweeper, sweepOnce } from '@/lib/operations/outcomes/sweep';
import { RelayMemory, Turn } from '@/lib/operations/relay/turn';
import { retireEmptyLanes } from '@/lib/operations/relay/upkeep';
import { findDueQueues } from '@/lib/store/relay/lanes';
import { testDatabase } from '../support/outbox';
import { connectionTo } from './run/consumers';
import { JOBS, numbers, testLink, testScene } from './scene';

type Scene = Awaited<ReturnType<typeof testScene>>;

async function exhaust(chunks: AsyncIterable<void>): Promise<void> {
  for await (const _chunk of chunks);
}

async function send(scene: Scene, count: number, from = 1): Promise<void> {
  await scene.enqueueMany('orders', count, { from, keys: 1 });
  await drain(scene.outbox);
}

/** A copy of the scene's database as it is now, on the same Redis. */
async function copyOf(scene: Scene): Promise<Scene> {
  const template = scene.env.DATABASE_URL.split('/').at(-1);
  const other = await testScene();
  await other.sql('SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = $1', [template]);
  return testScene({ env: { DATABASE_URL: await testDatabase({ template }), REDIS_URL: scene.env.REDIS_URL } });
}

const untilIdle = (scene: Scene): Promise<void> =>
  expect.poll(() => scene.redis.exists('bull:orders:wait', 'bull:orders:active')).toBe(0);

test('a failed job that was removed is stuck in the original, though a copy saw it first', async () => {
  const original = await testScene();
  await send(original, 1);
  const copy = await copyOf(original);
  const decline = () => Promise.reject(new bullmq6.UnrecoverableError('Declined'));
  original.consume('orders', decline, { removeOnFail: { count: 0 } });
  await untilIdle(original);
  await original.redis.del('bull:orders:events');

  for (const scene of [copy, original]) {
    await sweepOnce(scene.outbox);
    expect(await scene.sql('SELECT hold, error FROM outdeck.held')).toEqual([{ hold: 'consumer', error: 'Declined' }]);
  }
});

test("a copy that was emptied leaves its original's receipt and ledger alone", async () => {
  const original = await testScene();
  await send(original, 5);
  const copy = await copyOf(original);
  original.receive('orders');
  await untilIdle(original);
  for (const table of ['sent', 'messages']) await copy.sql(`DELETE FROM outdeck.${table}`);

  await exhaust(retireEmptyLanes(copy.outbox));
  await drain(original.outbox);

  expect(await copy.count('lanes')).toBe(0);
  expect(await original.incidents()).toEqual([]);
  expect(await original.count(`sent WHERE outcome = 'completed'`)).toBe(5);
});

test('a job that outlives the receipt and the ledger, and is evicted later, is sent again', async () => {
  const scene = await testScene();
  await send(scene, 3);
  await scene.redis.del(await scene.redis.keys('*outdeck*'));
  await drain(scene.outbox);
  await scene.redis.del(await scene.redis.keys('bull:orders:*-1'));

  await drain(scene.outbox);

  expect(await scene.count('sent WHERE outcome IS NULL')).toBe(3);
  expect(await scene.waiting('orders')).toEqual([1, 2, 3]);
});

test('an evicted job that runs as an empty one while its batch is sent again is not taken for completed', async () => {
  const scene = await testScene();
  await send(scene, 1);
  await scene.redis.del(await scene.redis.keys('bull:orders:*-1'));
  const consumer = scene.consume('orders', null, { removeOnComplete: { count: 0 } });
  const empty = await consumer.getNextJob('token');
  await scene.redis.del(await scene.redis.keys('*receipt*'));
  await drain(scene.outbox);
  await empty.moveToCompleted('', 'token', false);

  await drain(scene.outbox);

  expect(await scene.count('sent WHERE outcome IS NULL')).toBe(1);
  expect(await scene.waiting('orders')).toEqual([1]);
});

test('a job of version 0.1.0 is stuck when an early BullMQ 5 fails and removes it', async () => {
  const scene = await testScene();
  await send(scene, 1);
  const [key] = await scene.redis.keys('bull:orders:*-1');
  await scene.redis.hset(key, 'opts', (await scene.redis.hget(key, 'opts')).replace(',"idof":true', ''));
  await scene.redis.hdel(key, 'parent', 'parentKey');
  await scene.redis.srem((await scene.redis.keys('*:dependencies'))[0], key);
  await sweepOnce(scene.outbox);
  const decline = () => Promise.reject(new earlyBullmq5.UnrecoverableError('Declined'));
  const options = { connection: connectionTo(scene.env.REDIS_URL), removeOnFail: { count: 0 } };
  const consumer = new earlyBullmq5.Worker('orders', decline, options).on('error', () => {});
  onTestFinished(() => consumer.close(true));
  await untilIdle(scene);
  await scene.redis.del('bull:orders:events');

  await sweepOnce(scene.outbox);

  expect(await scene.sql('SELECT hold, error FROM outdeck.held')).toEqual([{ hold: 'consumer', error: 'Declined' }]);
});

test('the ids of evicted jobs leave the wait list in one pass over it', async () => {
  const scene = await testScene();
  await send(scene, 100);
  const ids = await scene.redis.lrange('bull:orders:wait', 0, -1);
  await scene.redis.del(ids.flatMap((id, index) => (index % 2 === 1 ? `bull:orders:${id}` : [])));

  await drain(scene.outbox);

  expect((await scene.redis.lrange('bull:orders:wait', 0, -1)).sort()).toEqual(ids.sort());
  expect(await scene.redis.info('commandstats')).toContain('cmdstat_lrem:calls=1,');
});

test.each([
  ['5', bullmq5],
  ['6', bullmq6],
])('jobs keep their order when BullMQ 6 pauses, 5 adds a job and %s resumes', async (_, resumer) => {
  const scene = await testScene();
  const open = ({ Queue }) => {
    const queue = new Queue('orders', { connection: { url: scene.env.REDIS_URL } }).on('error', () => {});
    onTestFinished(() => queue.close());
    return queue;
  };
  await send(scene, 3);
  await open(bullmq6).pause();
  await open(bullmq5).add('other', { n: 0 });
  await send(scene, 3, 4);
  await open(resumer).resume();

  await send(scene, 3, 7);

  expect((await scene.waiting('orders')).filter(Boolean)).toEqual(numbers(1, 9));
});

test('a refused message that becomes due again within its turn is not blocked by itself', async () => {
  const direct = await testScene();
  const link = await testLink(direct.env.REDIS_URL);
  const scene = await testScene({ env: { ...direct.env, REDIS_URL: link.url } });
  const memory = new RelayMemory();
  const takeTurn = (): Promise<number> => {
    const turn = new Turn(scene.outbox, memory);
    return turn.run(() => turn.send('orders'));
  };
  await send(scene, 1);
  await scene.enqueue('orders', { n: 2 });
  await takeTurn();
  memory.refusals.set(`${await scene.enqueue('orders', { n: 3 }, { key: 'a' })}-1`, 'Refused');
  await scene.enqueue('orders', { n: 4 });
  await scene.enqueue('orders', { n: 5 }, { sendAt: '2999-01-01' });
  await scene.sql('UPDATE outdeck.held SET until = now()');

  const caught = link.catch(JOBS, 'reply');
  const turn = takeTurn();
  const passage = await caught;
  // The first retry is due within a second.
  await scene.sql('SELECT pg_sleep(1.2)');
  passage.release();
  await turn;

  expect(await scene.count(`held WHERE hold = 'blocked'`)).toBe(0);
});

test('a poll does not wait for an action that is adding the same lane', async () => {
  const scene = await testScene();
  await scene.enqueue('orders');
  await scene.begin(`BEGIN; INSERT INTO outdeck.lanes (queue) VALUES ('orders')`);
  let due: unknown;

  findDueQueues(scene.outbox.db).then(
    (found) => (due = found),
    () => {},
  );

  await expect.poll(() => due, { timeout: 10_000 }).toMatchObject([{ queue: 'orders' }]);
});

test('ledger entries with no message are deleted, also after ten thousand others came and went', async () => {
  const scene = await testScene();
  await send(scene, 1);
  const completions = `${(await scene.redis.keys('bull:orders:outdeck:????????'))[0]}:processed`;
  const sweeper = new Sweeper(scene.outbox);
  const sweepWithStrays = async (count: number): Promise<void> => {
    await scene.redis.del(completions);
    await scene.redis.hset(
      completions,
      ...numbers(1, count).flatMap(() => [`bull:orders:${crypto.randomUUID()}-1`, '']),
    );
    await exhaust(sweeper.sweep());
  };
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  for (const _ of numbers(1, 10)) await sweepWithStrays(1_000);
  await sweepWithStrays(5);

  for (const _ of numbers(1, 13)) {
    vi.advanceTimersByTime(11 * 60_000);
    await exhaust(sweeper.sweep());
  }

  expect(await scene.redis.hlen(completions)).toBe(0);
});

test('a sweep does not read all the jobs that wait for a retry whenever one job is added', async () => {
  const scene = await testScene();
  await send(scene, 1_000);
  for (const from of [1_001, 2_001]) await send(scene, 1_000, from);
  await scene.redis.eval(
    `for _, id in ipairs(redis.call('LRANGE', KEYS[1], 0, -1)) do redis.call('HSET', 'bull:orders:' .. id, 'processedOn', 1) end`,
    1,
    'bull:orders:wait',
  );
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const sweeper = new Sweeper(scene.outbox);
  await exhaust(sweeper.sweep());
  await send(scene, 1, 3_001);
  await scene.redis.config('RESETSTAT');

  await exhaust(sweeper.sweep());

  expect(Number(/cmdstat_hmget:calls=(\d+)/.exec(await scene.redis.info('commandstats'))?.[1])).toBeLessThan(1_500);
});
