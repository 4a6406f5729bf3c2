import { expect, test } from 'vitest';
import { drain } from '@/lib/operations/drain';
import { relayTurn } from '@/lib/operations/relay/turn';
import { nextUnsettled } from '@/lib/store/outcomes/followed';
import { findDueQueues } from '@/lib/store/relay/lanes';
import { sized, testScene } from './scene';

const HEAD = sized(15_000, 1_000_000);
const timeout = sized(120_000, 1_800_000);

/** A backend reports its counts at the latest when it ends. */
async function flushStatistics({ sql, outbox }) {
  await sql(`
    SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'outdeck'`);
  await expect.poll(() => outbox.db.pool.totalCount).toBe(0);
}

/** Polls and takes a turn as a worker does, and gives the pages that touched in the tables of waiting messages. */
async function pagesToRelay({ sql, outbox }, count) {
  const pages = async () => {
    await flushStatistics({ sql, outbox });
    const [{ total }] = await sql(`
      SELECT sum(heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit) AS total
      FROM pg_statio_user_tables WHERE relname IN ('ready', 'held')`);
    return Number(total);
  };
  await sql('SELECT pg_stat_force_next_flush()');
  const before = await pages();
  expect(await findDueQueues(outbox.db)).toMatchObject([{ queue: 'orders' }]);
  const turn = await relayTurn(outbox, 'orders', { maxMessages: count, upTo: 'Infinity' });
  expect(turn.sent).toBe(count);
  return (await pages()) - before;
}

async function withoutAutovacuum() {
  const scene = await testScene();
  for (const table of ['ready', 'held'])
    await scene.sql(`ALTER TABLE outdeck.${table} SET (autovacuum_enabled = false)`);
  return scene;
}

test(`a claim costs the same behind ${HEAD} blocked, paused and scheduled rows each`, { timeout }, async () => {
  const scene = await withoutAutovacuum();
  const { sql, enqueue, enqueueMany, json } = scene;
  await enqueueMany('orders', 50, { keys: 50 });
  await drain(scene.outbox);
  await enqueueMany('orders', 50, { keys: 50 });
  const alone = await pagesToRelay(scene, 50);

  await json('route', 'set', 'orders', 'orders', '--max-bytes', '100');
  await enqueue('orders', { padding: 'x'.repeat(200) }, { key: 'blocked' });
  const many = (call) => sql(`SELECT count(outdeck.enqueue(${call})) FROM generate_series(1, ${HEAD})`);
  await many(`'orders', '{}', 'blocked'`);
  await many(`'orders', '{}', send_at => now() + interval '1 day'`);
  await json('pause', 'paused');
  await many(`'paused', '{}'`);
  expect(await drain(scene.outbox)).toMatchObject({ sent: 0 });
  await enqueueMany('orders', 50, { keys: 50 });
  await drain(scene.outbox);
  await enqueueMany('orders', 50, { keys: 50 });

  // The indexes are a level or two deeper, and no more than that shows.
  const behind = await pagesToRelay(scene, 50);
  expect(behind).toBeLessThan(alone * 3);
});

test('a claim costs the same at the head and the tail of 200 long keys, under an old snapshot', {
  timeout,
}, async () => {
  const scene = await withoutAutovacuum();
  const total = sized(40_000, 1_000_000);
  const snapshot = await scene.begin('BEGIN ISOLATION LEVEL REPEATABLE READ');
  await snapshot.query('SELECT FROM outdeck.ready');
  await scene.enqueueMany('orders', total, { keys: 200 });
  await drain(scene.outbox, 50);

  const atHead = await pagesToRelay(scene, 50);
  await drain(scene.outbox, total - 200);
  const atTail = await pagesToRelay(scene, 50);

  expect(atTail).toBeLessThan(atHead * 1.5);
  expect(atHead).toBeLessThan(atTail * 1.5);
});

test('a bulk retry finds its messages by index, and never reads all that is held', async () => {
  const scene = await withoutAutovacuum();
  await scene.enqueueMany('no:route', 12_000);
  await drain(scene.outbox);
  await scene.json('route', 'set', 'no:route', 'orders');
  await scene.sql('ANALYZE outdeck.held');
  const { id } = await scene.json('retry', '--query', 'state:stuck', '--dry-run');
  const scanned = async () => {
    await flushStatistics(scene);
    return (await scene.sql(`SELECT seq_tup_read::int FROM pg_stat_user_tables WHERE relname = 'held'`))[0];
  };

  const before = await scanned();
  expect(await scene.json('run', 'start', String(id), '--yes')).toMatchObject({ changed: 12_000 });
  expect(await scanned()).toEqual(before);
});

test('the oldest unsettled messages are found by their batch, with statistics that say all are settled', async () => {
  const { sql, outbox } = await testScene();
  const addSent = (from, outcome) =>
    sql(`INSERT INTO outdeck.sent (id, sent_at, batch, outcome, queue, position)
         SELECT n, now(), n / 100, ${outcome}, 'orders', n FROM generate_series(${from}, ${from} + 29999) n`);
  await sql('ALTER TABLE outdeck.sent SET (autovacuum_enabled = false)');
  await addSent(1, `'completed'`);
  await sql('VACUUM ANALYZE outdeck.sent');
  await addSent(30_001, 'NULL');

  const [{ rows }] = await outbox.db.transaction(async (tx) => {
    await nextUnsettled(tx, 'orders', 0, 100);
    return tx.script(`SELECT idx_tup_fetch::int AS rows FROM pg_stat_xact_user_tables WHERE relname = 'sent'`);
  });
  expect(rows).toBeLessThan(1_000);
});
