import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '@/lib/demo/services/postgres';
import { WalWaker } from '@/lib/operations/attachments/wal-waker';
import { attach, attachedFindings, debeziumTable, shopRows, shopTable } from '../../support/attach';
import { testOutbox } from '../../support/outbox';
import { scratchDirectory } from '../../support/scratch';

const slots = (t) =>
  t.sql(`SELECT slot_name, temporary, active_pid FROM pg_replication_slots s JOIN pg_stat_replication ON pid = active_pid
         WHERE database = current_database() AND state = 'streaming'`);
const allSlots = (t) => t.sql('SELECT FROM pg_replication_slots WHERE database = current_database()');

/** A new slot waits for every open transaction of its server, so these tests cannot share one with others. */
async function walOutbox(settings = {}) {
  const directory = scratchDirectory('wal');
  const postgres = await startPostgres({
    directory: join(directory, 'postgres'),
    settings: { fsync: 'off', wal_level: 'logical', ...settings },
  });
  onTestFinished(async () => {
    await postgres.stop('SIGQUIT');
    await rm(directory, { recursive: true, force: true });
  });
  const t = await testOutbox({ env: { DATABASE_URL: postgres.url, OUTDECK_WAKE: 'wal' } });
  await t.json('migrate');
  await t.sql(shopTable);
  await attach(t, 'Outbox');
  return { ...t, postgres };
}

test('commits wake the right loop, the slot follows other writes, and the table stays writable', async () => {
  const t = await walOutbox();
  await t.pool.query(
    `${debeziumTable}; CREATE TABLE keyless (topic text, payload json, sent boolean); CREATE TABLE other (n int)`,
  );
  await attach(t, 'outboxevent', { from: 'now' });
  await attach(t, 'keyless');
  const woken = new Set();
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const wakes = { relay: () => woken.add('relay'), handOver: () => woken.add('handOver'), changed() {} };
  const waker = new WalWaker(t.outbox, wakes, stop.signal);
  await waker.maintain();
  await expect.poll(() => waker.live).toBe(true);
  await waker.maintain();
  expect(await t.sql('SELECT notify FROM outdeck.outbox')).toEqual([{ notify: false }]);

  for (const [loop, write] of [
    ['relay', () => t.enqueue('orders')],
    ['handOver', () => shopRows(t, 1)],
    ['handOver', () => t.pool.query('INSERT INTO outboxevent DEFAULT VALUES; DELETE FROM outboxevent')],
  ]) {
    // Echoes of the previous wake-up must have died down.
    await expect.poll(() => [woken.size, woken.clear()][0], { interval: 600 }).toBe(0);
    await write();
    await expect.poll(() => [...woken]).toEqual([loop]);
  }
  await t.pool.query(`INSERT INTO keyless VALUES ('a', '1'); UPDATE keyless SET sent = true; DELETE FROM keyless`);

  const [{ lsn }] = await t.sql('INSERT INTO other VALUES (1) RETURNING pg_current_wal_insert_lsn() AS lsn');
  await expect
    .poll(() => t.sql('SELECT FROM pg_replication_slots WHERE confirmed_flush_lsn >= $1', [lsn]))
    .toHaveLength(1);
  stop.abort();
  await expect.poll(() => allSlots(t)).toEqual([]);
});

test('no event is lost with the stream or the server, and a frozen or dead worker keeps no slot', async () => {
  const t = await walOutbox();
  const worker = t.cli('worker');
  let written = 0;
  async function bothKindsArrive(between = async () => {}) {
    await Promise.all([shopRows(t, 1), t.enqueue('orders')]);
    written += 2;
    await between();
    await expect.poll(() => t.queue('orders').getWaitingCount()).toBe(written);
    await expect.poll(() => slots(t)).toMatchObject([{ temporary: true }]);
  }
  await bothKindsArrive();

  await t.sql('SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots');
  await bothKindsArrive();

  // A clean shutdown waits until the stream's reader has confirmed the exact end of the log.
  await t.postgres.stop();
  await t.postgres.start();
  await bothKindsArrive();

  worker.kill('SIGSTOP');
  await expect.poll(() => allSlots(t)).toEqual([]);
  await bothKindsArrive(async () => void worker.kill('SIGCONT'));

  worker.kill('SIGKILL');
  await expect.poll(() => allSlots(t)).toEqual([]);
});

test('where wal_level is not logical, the worker polls and a finding says why', async () => {
  const t = await walOutbox({ wal_level: 'replica' });
  t.cli('worker');
  await expect
    .poll(() => attachedFindings(t))
    .toMatchObject([{ code: 'wal-unavailable', evidence: [expect.stringContaining('wal_level is replica')] }]);
  await Promise.all([shopRows(t, 1), t.enqueue('orders')]);
  await expect.poll(() => t.queue('orders').getWaitingCount()).toBe(2);
});

test('a role that may not publish is told what to have run, and then streams', async () => {
  const t = await walOutbox();
  await t.pool.query(`CREATE ROLE relay LOGIN REPLICATION; GRANT USAGE ON SCHEMA outdeck TO relay;
    GRANT ALL ON ALL TABLES IN SCHEMA outdeck TO relay`);
  const limited = await testOutbox({ env: { DATABASE_URL: t.postgres.url.replace('postgres@', 'relay@') } });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const waker = new WalWaker(limited.outbox, { relay() {}, handOver() {}, changed() {} }, stop.signal);
  await waker.maintain();
  const [{ evidence }] = await attachedFindings(t);
  await t.sql(/run: (CREATE PUBLICATION.*)/.exec(evidence[0])[1]);
  await expect.poll(() => waker.maintain().then(() => attachedFindings(t))).toEqual([]);
  expect(waker.live).toBe(true);
});
