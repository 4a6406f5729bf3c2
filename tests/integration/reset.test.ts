import { call } from '@orpc/server';
import { UnrecoverableError } from 'bullmq';
import { expect, test } from 'vitest';
import { sweepOnce } from '@/lib/operations/outcomes/sweep';
import { reportAlive } from '@/lib/operations/relay/membership';
import { resetOutbox } from '@/lib/operations/reset';
import { router } from '@/lib/operations/router';
import { installInbox } from '@/lib/sdk/src/index';
import { actionRig } from './actions/rig';

async function resetRig() {
  const t = await actionRig();
  const operate = (operation, input = {}, role = 'admin') =>
    call(operation, { outbox: 'default', ...input }, t.as(role));
  return { ...t, operate, reset: (role) => operate(router.reset, { confirm: true }, role) };
}

test('a reset empties Postgres and Redis, and keeps the configuration and what others own', async () => {
  const t = await resetRig();
  const { operate } = t;
  await installInbox(t.pool);
  await t.sql(
    `INSERT INTO outdeck_inbox.events (event_id, consumer, reprocess) VALUES (gen_random_uuid(), 'mail', '')`,
  );
  await operate(router.queues.set, { queue: 'steps', ordered: true });
  await t.enqueueMany('steps', 300, { keys: 1 });
  await t.enqueueMany('mail', 600);
  await t.enqueue('later', {}, { sendAt: '2999-01-01' });
  await t.enqueue('bad:name');
  const first = await t.enqueue('orders', { n: 1 }, { idempotencyKey: 'order-1' });
  await t.enqueueMany('orders', 2, { from: 2 });
  await t.queue('mail').add('theirs', {});
  await t.drain();
  let isHanging = false;
  t.consume('orders', async ({ data }) => {
    if (data.n === 2) throw new UnrecoverableError('No');
    isHanging = data.n === 3;
    if (isHanging) await new Promise(() => {});
  });
  await expect.poll(() => isHanging).toBe(true);
  await sweepOnce(t.outbox);
  await operate(router.messages.replay, { q: 'topic:orders', dryRun: true });

  await expect(t.reset('operator')).rejects.toThrow('admin role');
  await expect(operate(router.reset)).rejects.toThrow();
  await operate(router.retention.hold, { reason: 'Audit' });
  await expect(t.reset()).rejects.toThrow(/on hold \(Audit\).*Nothing was deleted/);
  await operate(router.retention.release);

  expect(await t.reset()).toEqual({ messages: 905, idempotencyKeys: 1, inboxRows: 1, jobs: 803, interruptedJobs: 1 });
  const tables = await t.sql(`SELECT tablename FROM pg_tables WHERE schemaname = 'outdeck' ORDER BY 1`);
  const withRows = [];
  for (const { tablename } of tables)
    if ((await t.sql(`SELECT FROM outdeck.${tablename} LIMIT 1`)).length > 0) withRows.push(tablename);
  expect(withRows).toEqual(['audit', 'migrations', 'outbox', 'queues', 'redis_binding', 'retention']);
  expect((await t.redis.keys('*')).filter((key) => /outdeck|-\d+$/.test(key) && !key.endsWith(':marker'))).toEqual([]);
  expect((await t.jobs('mail')).map(({ name }) => name)).toEqual(['theirs']);
  expect(await t.sql(`SELECT actor FROM outdeck.audit WHERE action = 'outbox.reset'`)).toEqual([
    { actor: 'admin@example.com' },
  ]);
  expect(await t.enqueue('orders', { n: 1 }, { idempotencyKey: 'order-1' })).not.toBe(first);
});

test('beside a running worker, no job of an earlier test comes back, with or without a flush', async () => {
  const t = await resetRig();
  await t.operate(router.queues.set, { queue: 'steps', ordered: true });
  const jobsOf = async (queue) =>
    (await t.queue(queue).getJobs(['waiting', 'prioritized', 'waiting-children'])).map(({ data }) => data.n);
  t.cli('worker');
  const open = await t.pool.connect();
  await open.query(`BEGIN; SELECT outdeck.enqueue('late', '{"n":0}'::text)`);
  for (let round = 1; round <= 4; round++) {
    for (const queue of ['mail', 'steps']) {
      await t.enqueue(queue, { n: round }, { key: 'k0' });
      await expect.poll(() => jobsOf(queue)).toEqual([round]);
      // These are being sent as the reset begins.
      await t.enqueueMany(queue, 300, { keys: 3, from: 100 });
    }
    await t.reset();
    if (round % 2 === 0) await t.redis.flushall();
  }
  await open.query('COMMIT').finally(() => open.release());
  await expect.poll(() => jobsOf('late')).toEqual([0]);
  expect([...(await jobsOf('mail')), ...(await jobsOf('steps')), ...(await t.sql('TABLE outdeck.incidents'))]).toEqual(
    [],
  );
});

test('the command needs --yes, refuses production, and empties a large outbox', async () => {
  const t = await resetRig();
  // With a page for each row, few rows make a large table.
  await t.sql('ALTER TABLE outdeck.messages SET (fillfactor = 10)');
  await t.sql(`SELECT outdeck.enqueue('mail', to_json(repeat('x', 450))) FROM generate_series(1, 2000)`);
  expect(await t.sql(`SELECT WHERE pg_relation_size('outdeck.messages') > 16e6`)).toHaveLength(1);
  await t.enqueue('later', {}, { sendAt: '2999-01-01' });
  expect((await t.cli('reset')).stderr).toMatch(new RegExp(`outbox at ${t.outbox.db.address}.*pass --yes`));
  const labelled = (environment) => ({ ...t.outbox, environment });
  await expect(resetOutbox(labelled('production'), t.as().context.actor)).rejects.toThrow('for development and tests');
  const beat = { id: crypto.randomUUID(), host: 'a', pid: 1, version: '1', sent: 0, loops: {} };
  await reportAlive(labelled('eu-prod'), beat);
  await expect(t.reset()).rejects.toThrow(/a worker .* has the environment eu-prod/);
  await reportAlive(labelled('pre-prod'), beat);
  expect((await t.cli('reset', '--yes')).stdout).toContain('Deleted 2,001 messages');
  expect(await t.sql('SELECT id FROM outdeck.messages UNION ALL SELECT id FROM outdeck.tallies')).toEqual([]);
});
