import { call } from '@orpc/server';
import { DelayedError } from 'bullmq';
import { emit, installInbox, withInbox } from 'outdeck-sdk';
import { expect, test } from 'vitest';
import { renderDetail } from '@/lib/cli/message-views';
import { drain } from '@/lib/operations/drain';
import { router } from '@/lib/operations/router';
import { testOutbox } from '../../support/outbox';

async function chainedOutbox(options) {
  const box = await testOutbox(options);
  const run = (operation, input, role = 'admin') => call(operation, { outbox: 'default', ...input }, box.as(role));
  return {
    ...box,
    run,
    show: (id, role) => run(router.messages.get, { id: String(id) }, role),
    listed: async (q) => (await run(router.messages.list, { q, order: 'oldest' })).items.map(({ id }) => Number(id)),
    /** Commits an event whose cause is given by hand, and gives its id. */
    caused: async (topic, cause) =>
      (await box.sql(`SELECT outdeck.enqueue($1, '{}', caused_by => $2) AS id`, [topic, cause]))[0].id,
  };
}

const outline = ({ chain }) =>
  chain.rows.map(({ depth, message, missing }) => '.'.repeat(depth) + (missing ?? `${message.topic}>${message.queue}`));

test('events emitted in inbox handlers form a chain that each of its messages shows, with times and failures', async () => {
  const { run, show, listed, enqueue, consume, pool, outbox } = await chainedOutbox({
    env: { OUTDECK_MASK: 'email' },
  });
  await installInbox(pool);
  await run(router.routes.set, { pattern: 'submitted', queues: ['orders'] });
  await run(router.routes.set, { pattern: 'placed', queues: ['email', 'shipping'], options: { attempts: 1 } });
  const payload = { email: 'reader@example.com' };
  const handle = (queue, handler) => consume(queue, withInbox({ db: pool }, handler));
  handle('orders', (_, tx) => emit(tx, { topic: 'placed', payload }));
  handle('shipping', () => Promise.reject(new Error(`No address for ${payload.email}`)));
  handle('email', async (_, tx) => {
    await tx.query('SELECT pg_sleep(0.05)');
    await emit(tx, { topic: 'mailed', payload: {} });
  });
  const first = await enqueue('submitted');
  await enqueue('unrelated');
  expect((await show(1)).chain).toBeNull();

  const states = async () => {
    await drain(outbox);
    return (await show(1)).chain?.rows.map(({ message, ongoing }) => [message.cause, ongoing]);
  };
  await expect.poll(states).toEqual([
    [null, false],
    [null, false],
    [null, true],
    ['consumer', false],
  ]);
  for (const id of [1, 3, 4, 5])
    expect(outline(await show(id))).toEqual([
      'submitted>orders',
      '.placed>email',
      '..mailed>mailed',
      '.placed>shipping',
    ]);
  const shown = await show(1, 'viewer');
  const [, email, mailed, shipping] = shown.chain.rows;
  for (const { phases } of [email, shipping])
    expect(phases.map(({ kind }) => kind)).toEqual(['relay', 'waiting', 'running']);
  expect(email.phases[2].ms).toBeGreaterThanOrEqual(49);
  expect(mailed.phases.map(({ kind }) => kind)).toEqual(['relay', 'waiting']);
  expect([email, shipping].map(({ failures }) => failures.length)).toEqual([0, 1]);
  expect(shipping.message.error).toContain('No address for');
  expect(JSON.stringify(shown)).not.toContain(payload.email);
  expect(renderDetail(shown)).toMatch(/└ placed → shipping +stuck \(consumer\)/);

  for (const q of [shown.chain.query, 'chain:5', `chain:${mailed.eventId}`, `chain:${first}-1`])
    expect(await listed(q), q).toEqual([1, 3, 4, 5]);
  expect(await listed('-chain:5')).toEqual([2]);
  expect(await listed('chain:2,999')).toEqual([2]);
  expect(await listed('chain:1 -queue:email state:sent')).toEqual([1, 5]);
  await expect(listed('chain:order')).rejects.toThrow('"order" is not a message id or an event id.');

  await run(router.messages.replay, { q: 'chain:1 queue:email' });
  await run(router.messages.purge, { q: 'chain:1 state:stuck', reason: 'No address' });
  expect(await listed('state:discarded')).toEqual([4]);
  const { rows } = (await show(1)).chain;
  expect(rows.map(({ depth, message }) => [depth, message.id, message.replayOf])).toEqual([
    [0, '1', null],
    [1, '3', null],
    [2, '5', null],
    [1, '4', null],
    [1, '6', '3'],
  ]);
});

test('a chain stays whole across removed events, ends at a cycle, and is cut around the open message', async () => {
  const { run, show, listed, caused, sql } = await chainedOutbox();
  const remove = (id) =>
    sql(`DELETE FROM outdeck.messages WHERE id = ${id}; DELETE FROM outdeck.ready WHERE id = ${id}`);
  const a = await caused('a', null);
  const b = await caused('b', a);
  const c = await caused('c', b);
  const d = await caused('d', c);
  await remove(2);
  expect(outline(await show(1))).toEqual(['a>a', '.removed', '..c>c', '...d>d']);
  await remove(1);
  expect(outline(await show(4))).toEqual(['removed', '.removed', '..c>c', '...d>d']);
  expect(await listed(`chain:${a}`)).toEqual([3, 4]);
  await sql('UPDATE outdeck.messages SET caused_by = $1 WHERE id = 3', [d]);
  expect(outline(await show(4))).toEqual(['c>c', '.d>d']);

  // An import with 1,500 rows, each of which has an effect of its own much later. Row 7 is message 12.
  const root = await caused('import', null);
  await sql(`SELECT count(outdeck.enqueue('row-' || n, '{}', caused_by => $1)) FROM generate_series(1, 1500) n`, [
    root,
  ]);
  await sql(`SELECT count(outdeck.enqueue('saved', '{}', caused_by => event_id))
             FROM (SELECT event_id FROM outdeck.messages WHERE id > 5 ORDER BY id) imported`);
  const wide = await show(12);
  expect(wide.chain.total).toEqual({ count: 3001, exact: true });
  expect(wide.chain.rows).toHaveLength(100);
  expect(outline(wide).join(' ')).toMatch(/^import>import .* \.row-7>row-7 \.\.saved>saved \.row-8/);
  expect(renderDetail(wide)).toContain('These are the 100 nearest of 3,001 messages.');
  expect(await run(router.messages.count, { q: 'chain:12' })).toEqual({ count: 3001, exact: true });

  await sql(`DO $$ DECLARE cause uuid; BEGIN
    FOR n IN 1..300 LOOP cause := outdeck.enqueue('tick-' || n, '{}', caused_by => cause); END LOOP; END $$`);
  const [last] = await listed('topic:tick-300');
  const long = outline(await show(last)).map((row) => row.replace(/^\.*|>.*/g, ''));
  expect([...long.slice(0, 3), long.at(-1)]).toEqual(['tick-1', 'omitted', 'tick-202', 'tick-300']);
});

test('a job that its consumer postponed shows no failure, also once it has been removed', async () => {
  const { show, caused, enqueue, consume, redis, outbox } = await chainedOutbox();
  await caused('later', await enqueue('first'));
  await drain(outbox);
  const postponeOnce = async (job, token) => {
    if (job.attemptsStarted > 1) return;
    await job.moveToDelayed(Date.now(), token);
    throw new DelayedError();
  };
  consume('later', postponeOnce, { removeOnComplete: { count: 0 } });
  await expect.poll(() => redis.keys('bull:later:outdeck:*:processed')).toHaveLength(1);
  await drain(outbox);

  const { chain, timeline } = await show(2);
  expect(timeline.at(-2)).toMatchObject({ kind: 'consumer-attempt-failed', detail: { attempt: null } });
  expect(chain.rows.flatMap(({ failures }) => failures)).toEqual([]);
});
