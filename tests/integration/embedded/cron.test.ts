import { call } from '@orpc/server';
import { startRelay } from 'outdeck-relay';
import { expect, onTestFinished, test } from 'vitest';
import { fleetMetrics } from '@/lib/operations/health/metrics';
import { HealthCache } from '@/lib/operations/health/sharing';
import { checkUp } from '@/lib/operations/health/status';
import { messageActions } from '@/lib/operations/messages/actions';
import { drainOnce } from '@/lib/operations/scheduled-drain';
import { attach, shopRows, shopTable } from '../../support/attach';
import { testOutbox } from '../../support/outbox';

test('drains from a cron job do all the work of a worker, and only a missed one is reported', async () => {
  const t = await testOutbox({ redisSettings: { save: '3600 1' } });
  const options = { databaseUrl: t.env.DATABASE_URL, redisUrl: t.env.REDIS_URL, logger: false };
  async function cron(more = {}) {
    const relay = await startRelay({ ...options, ...more });
    return (await relay.drain().finally(() => relay.stop())).sent;
  }
  async function health() {
    const { stuck, findings } = (await checkUp({ ...t.outbox, health: new HealthCache() })).status;
    return { stuck, codes: findings.map(({ code }) => code) };
  }
  const count = async (rows) => (await t.sql(`SELECT count(*)::int FROM outdeck.${rows}`))[0].count;

  await t.sql(shopTable);
  await shopRows(t, 1);
  await attach(t, 'Outbox');
  await t.enqueue('orders', {}, { sendAt: '2999-01-01' });
  await t.enqueueMany('orders', 2);
  t.consume('orders', async () => {});
  expect(await cron()).toBe(3);
  await expect.poll(() => t.queue('orders').getCompletedCount()).toBe(3);

  // Half an hour passes, in which more falls due and nothing runs.
  await shopRows(t, 1);
  await t.enqueue('orders');
  const waitHalfAnHour = () =>
    t.pool.query(`
      UPDATE "Outbox" SET "createdAt" = "createdAt" - interval '30 min';
      UPDATE outdeck.ready SET due_at = due_at - interval '30 min';
      UPDATE outdeck.sent SET sent_at = sent_at - interval '30 min';
      UPDATE outdeck.held SET until = now() - interval '30 min';
      UPDATE outdeck.duties SET taken_until = taken_until - interval '30 min'`);
  await waitHalfAnHour();
  expect(await health()).toEqual({ stuck: 0, codes: [] });

  const replay = await call(messageActions.replay, { outbox: 'default', q: 'state:sent', dryRun: true }, t.as());
  await t.sql(`UPDATE outdeck.runs SET status = 'running' WHERE id = $1`, [replay.id]);
  expect(await cron({ background: false })).toBe(3 + 3);
  expect(await count(`runs WHERE status = 'done'`)).toBe(1);
  await expect.poll(() => t.queue('orders').getCompletedCount()).toBe(9);

  await t.pool.query(`
    UPDATE outdeck.messages SET created_at = created_at - interval '8 days';
    UPDATE outdeck.sent SET sent_at = sent_at - interval '8 days'`);
  await drainOnce(t.outbox, { every: '10m' });
  expect(await count('messages')).toBe(0);

  await t.enqueue('orders');
  await waitHalfAnHour();
  expect(await health()).toEqual({ stuck: 1, codes: ['no-worker'] });

  // Drains that come on time and still leave a message behind do not excuse it for ever.
  await drainOnce(t.outbox, { every: '10m', limit: 0 });
  expect(await health()).toEqual({ stuck: 1, codes: ['messages-overdue'] });
  expect(await (await fleetMetrics(t.fleet)).metrics()).toMatch(/scheduled_wait_seconds{outbox="default"} 12\d\d/);

  // A worker that stays takes the cron job's place, so its end is reported at once.
  await cron({ background: false });
  const worker = await startRelay(options);
  onTestFinished(() => worker.stop());
  await expect.poll(() => count(`duties WHERE name = 'next drain'`)).toBe(0);
  await worker.stop();
  expect((await health()).codes).toEqual(['no-worker']);
});
