import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { findingCodes } from '@/lib/domain/findings';
import { health } from '@/lib/operations/health';
import { fleetMetrics } from '@/lib/operations/health/metrics';
import { findQueueGroups } from '@/lib/operations/health/queue-groups';
import { HealthCache } from '@/lib/operations/health/sharing';
import { checkUp } from '@/lib/operations/health/status';
import { queues } from '@/lib/operations/queues';
import { searchWorld, times } from '../search/world';

const ofCode = (findings, code) => findings.filter((finding) => finding.code === code);
const queryOf = ({ next }) => new URL(next.link, 'http://console').searchParams.get('q');

/** Puts one old job on each queue, as the relay would have. */
function putJobs(w, queues) {
  const pipeline = w.redis.pipeline();
  for (const queue of queues)
    pipeline.lpush(`bull:${queue}:wait`, 'job').hset(`bull:${queue}:job`, 'timestamp', Date.now() - 60_000);
  return pipeline.exec();
}

async function commandsDuring(w, work) {
  await w.redis.config('RESETSTAT');
  await work();
  return Number((await w.redis.info('stats')).match(/total_commands_processed:(\d+)/)[1]);
}

test('10,000 topics with an id in their name give one finding, hide no real queue and cost no more in Redis', async () => {
  const w = await searchWorld();
  const add = async (queues) => {
    await w.put(queues.map((queue) => ({ queue })));
    await putJobs(w, queues);
  };
  const check = () => checkUp({ ...w.outbox, health: new HealthCache() });
  await add(['order-paid', 'shipping', ...times(300, (n) => `order-${n}`)]);
  const withFew = await commandsDuring(w, check);
  await add(times(9_700, (n) => `order-${n + 300}`));
  expect(await commandsDuring(w, check)).toBeLessThan(withFew * 1.05);

  const { findings } = await check();
  expect(ofCode(findings, 'no-consumer').map(({ subject }) => subject)).toEqual(['order-paid', 'shipping']);
  expect(ofCode(findings, 'too-many-queues')).toMatchObject([
    {
      message: expect.stringMatching(/^10,000 queues named like order-\* .* An id has probably/),
      next: { text: expect.stringContaining('give the id as the key') },
    },
  ]);
  const list = (input) => call(queues.list, { outbox: 'default', limit: 3, ...input }, w.as('viewer'));
  expect(await list()).toMatchObject({ total: 10_002, items: [{ name: 'order-paid' }, { name: 'shipping' }, {}] });
  expect(await list({ name: 'order-77', limit: 1 })).toMatchObject({ total: 111, items: [{ name: 'order-77' }] });
  const metrics = await (await fleetMetrics(w.fleet)).metrics();
  expect(metrics).toContain('outdeck_queue_jobs{outbox="default",queue="shipping",state="waiting"} 1');
  expect(metrics.split('\n').length).toBeLessThan(2_500);
});

test('names that BullMQ refuses give the same one finding, and queues that are consumed give none', async () => {
  const w = await searchWorld();
  await w.put(times(250, (n) => ({ queue: `order:${n}`, place: 'failed', error: 'No route' })));
  await w.put(times(250, (n) => ({ queue: `tenant-${n}` })));
  const { findings } = await checkUp(w.outbox);
  expect(ofCode(findings, 'messages-failed')).toEqual([]);
  const mistakes = ofCode(findings, 'too-many-queues');
  expect(mistakes).toMatchObject([{ subject: 'order:*' }]);
  expect(await w.idsOf(queryOf(mistakes[0]))).toHaveLength(250);
});

test.each([
  ['order.*.paid', (n) => `order.${n}.paid`],
  ['invoice*', (n) => `invoice${n}`],
  ['v2/cart/*', (n) => `v2/cart/abcdefab-cdef-4abc-abcd-${String(n).padStart(12, '0')}`],
  ['*-created', (n) => `c${n}x9k-created`],
  ['user.*', (n) => `user.${[...String(n)].map((digit) => 'abcdefghij'[digit]).join('')}`],
])('queues named like %s are one group', (pattern, name) => {
  const queues = times(200, (n) => ({ name: name(n), pending: 0, stuck: 0, sent: 1, causes: { failed: 0 } }));
  expect(findQueueGroups(queues).map((group) => group.pattern)).toEqual([pattern]);
});

test('a condensed finding leads to the messages of all its queues, and one queue can be kept apart', async () => {
  const w = await searchWorld();
  await w.put(times(8, (n) => ({ queue: `q${n}`, place: 'consumer', error: 'Declined' })));
  await w.put(times(6, (n) => ({ queue: `q${n}`, place: 'failed', error: 'Too large' })));
  const status = (queue) => call(health.status, { outbox: 'default', queue }, w.as('viewer'));

  const { findings } = await status();
  expect(await w.idsOf(queryOf(ofCode(findings, 'consumers-failing')[0]))).toHaveLength(8);
  expect(await w.idsOf(queryOf(ofCode(findings, 'messages-failed')[0]))).toHaveLength(6);
  expect(ofCode((await status('q7')).findings, 'consumers-failing')).toMatchObject([
    { subject: null, message: expect.stringContaining('6 others') },
    { subject: 'q7' },
  ]);
});

test('a loss names its largest queue first, and counts all of them', async () => {
  const w = await searchWorld();
  await w.sql(`INSERT INTO outdeck.incidents (queue, messages, resent) VALUES ('payments', 5000, true);
    INSERT INTO outdeck.incidents (queue, messages, resent) SELECT 'q' || n, 1, true FROM generate_series(1, 150) n`);
  const [loss] = ofCode((await checkUp(w.outbox)).findings, 'redis-lost-data');
  expect(loss.message).toContain('5,150 messages');
  expect([loss.evidence[0], loss.evidence.at(-1)]).toEqual([
    expect.stringMatching(/^payments: 5,000 jobs/),
    'And 146 other queues',
  ]);
});

test('every finding has a section in the troubleshooting guide', async () => {
  const guide = await readFile(join(import.meta.dirname, '../../../docs/troubleshooting.md'), 'utf8');
  expect(findingCodes.filter((code) => !guide.includes(`\n### ${code}\n`))).toEqual([]);
});
