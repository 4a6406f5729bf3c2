import { expect, test, vi } from 'vitest';
import { evaluateAlerts } from '@/lib/operations/alerts/evaluate';
import { AlertWatcher } from '@/lib/operations/alerts/watcher';
import { checkUp } from '@/lib/operations/health/status';
import { repairLoss, unsettledAfter } from '@/lib/operations/relay/lanes';
import { searchWorld, times } from '../search/world';
import { watchedOutbox } from './support';

const policy = { channels: [{ name: 'webhook' }], consoleUrl: '', severity: 'warning' };
const failing = (queue) => ({ queue, place: 'consumer', error: 'Declined' });

/** Evaluates the outbox now and 20 s later by the alerts' clock, and gives the notices about it. */
async function notices(w) {
  // An entry in the audit log makes the next reading a fresh one.
  await w.sql(`INSERT INTO outdeck.audit (actor, actor_kind, action, target) VALUES ('test', 'cli', 'look', '')`);
  const checkup = await checkUp(w.outbox);
  await evaluateAlerts(w.fleet.home, w.outbox, checkup, policy);
  await w.sql(
    `UPDATE outdeck.alerts SET first_seen_at = first_seen_at - interval '20 s', last_seen_at = last_seen_at - interval '20 s'`,
  );
  await evaluateAlerts(w.fleet.home, w.outbox, checkup, policy);
  const rows = await w.sql('DELETE FROM outdeck.alert_notices RETURNING notice');
  return rows
    .map(({ notice: { type, finding } }) =>
      [type, finding.severity, finding.code, finding.subject].filter(Boolean).join(' '),
    )
    .filter((line) => !/no-worker|not-persistent/.test(line));
}

test('each of a few failing queues has its own alert', async () => {
  const w = await searchWorld();
  await w.put(times(5, (n) => failing(`q${n}`)));
  expect(await notices(w)).toHaveLength(5);
  await w.put([failing('payments')]);
  expect(await notices(w)).toEqual(['finding.opened warning consumers-failing payments']);
});

test('a hundred queues that fail for one reason make one alert, which hides no other reason and no later failure', async () => {
  const w = await searchWorld();
  await w.put([failing('first')]);
  await notices(w);
  await w.put(times(100, (n) => failing(`q${n}`)));
  expect(await notices(w)).toEqual(['finding.opened warning consumers-failing']);
  await w.put([failing('straggler'), { ...failing('mail'), error: 'No such host' }]);
  expect(await notices(w)).toEqual(['finding.opened warning consumers-failing mail']);

  await w.sql(`UPDATE outdeck.alerts SET first_seen_at = first_seen_at - interval '1 h'`);
  await w.put([failing('payments')]);
  expect(await notices(w)).toEqual(['finding.opened warning consumers-failing payments']);
  await w.sql(`DELETE FROM outdeck.held WHERE queue LIKE 'q%' OR queue = 'straggler';
    DELETE FROM outdeck.tallies WHERE queue LIKE 'q%' OR queue = 'straggler'`);
  expect(await notices(w)).toEqual(['finding.resolved warning consumers-failing']);
});

test('a failure that comes to block a key is not resolved by that', async () => {
  const w = await searchWorld();
  await w.put([{ place: 'failed', key: 'a', error: 'Too large' }]);
  expect(await notices(w)).toEqual(['finding.opened warning messages-failed orders']);
  await w.put([{ place: 'blocked', key: 'a' }]);
  expect(await notices(w)).toEqual([]);
});

test('a loss that is not repaired is announced beside an older failure', async () => {
  const w = await searchWorld();
  await w.put([{ place: 'failed', error: 'Too large' }, {}]);
  await w.sql(
    `INSERT INTO outdeck.incidents (queue, messages, resent) SELECT 'orders', 1, true FROM generate_series(1, 2)`,
  );
  await w.outbox.db.transaction((tx) => repairLoss(w.outbox, tx, 'orders', unsettledAfter(tx, 'orders', 0)));
  expect(await notices(w)).toEqual(['finding.opened critical resending-stopped orders']);
});

test('a warning that turns critical is announced again, once', async () => {
  const w = await searchWorld();
  await w.redis.config('SET', 'maxmemory-policy', 'allkeys-lru');
  expect(await notices(w)).toEqual(['finding.opened warning redis-evicting']);
  await w.redis.config('SET', 'maxmemory', '4mb');
  for (let n = 0; n < 100; n++) await w.redis.set(`k${n}`, 'x'.repeat(100_000));
  await w.redis.config('SET', 'maxmemory', '0');
  expect(await notices(w)).toEqual(['finding.opened critical redis-evicting']);
  expect(await notices(w)).toEqual([]);
});

test('the time for which an outage hides a finding does not count as its absence', async () => {
  const w = await searchWorld();
  await w.redis.config('SET', 'maxmemory-policy', 'allkeys-lru');
  await notices(w);
  await w.redisServer.stop('SIGKILL');
  expect(await notices(w)).toEqual(['finding.opened critical redis-down']);
  await evaluateAlerts(w.fleet.home, w.outbox, { status: { readable: true }, findings: [] }, policy);
  expect(await w.sql(`SELECT FROM outdeck.alerts WHERE finding_id = 'redis-evicting'`)).toHaveLength(1);
});

test('a home database that refuses writes is announced from memory', async () => {
  const w = await searchWorld();
  const send = vi.fn(async () => {});
  const watcher = new AlertWatcher(w.fleet, w.outbox, { ...policy, channels: [{ name: 'webhook', send }] });
  await watcher.pass();
  await w.pool.query(
    `ALTER DATABASE ${new URL(w.env.DATABASE_URL).pathname.slice(1)} SET default_transaction_read_only = on`,
  );
  await w.sql(
    'SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()',
  );
  await w.outbox.db.pool.query('SELECT').catch(() => {});
  await expect.poll(() => watcher.pass().catch(() => send.mock.calls.length), { interval: 500 }).toBe(1);
  expect(send.mock.calls[0][0].finding).toMatchObject({ code: 'postgres-down', severity: 'critical' });
});

test('background work that fails late in each round is reported and logged once, also beside an attached table', async () => {
  const box = await watchedOutbox();
  await box.pool.query(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'refused'; END $$;
    CREATE TRIGGER refuse BEFORE DELETE ON outdeck.idempotency_keys EXECUTE FUNCTION refuse();
    CREATE TABLE outbox (id serial PRIMARY KEY, topic text, payload jsonb, created_at timestamptz, sent_at timestamptz);
    INSERT INTO outbox (topic, payload, created_at) VALUES ('a', '{}', now() - interval '1 h')`);
  await box.json('attach', 'outbox', '--observe');
  const worker = box.cli('worker');
  await box.finds('attachment-behind', 'loop-failing');
  worker.kill();
  const log = (await worker).stderr.split('\n').map((line) => JSON.parse(line));
  expect(log.filter(({ loop }) => loop === 'retention').map(({ msg }) => msg)).toEqual(['pass failed']);
});
