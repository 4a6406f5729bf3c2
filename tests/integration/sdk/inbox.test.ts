import { randomUUID } from 'node:crypto';
import { inboxSql, installInbox, isOutdeckJob, pruneInbox, withInbox } from 'outdeck-sdk';
import { jobFor } from 'outdeck-sdk/testing';
import { describe, expect, test } from 'vitest';
import { drain } from '@/lib/operations/drain';
import { testOutbox } from '../../support/outbox';
import { testShop } from '../../support/shop';

const newEvent = () => ({ id: randomUUID(), topic: 'refunds', payload: {}, headers: {} });

describe.each(['Prisma', 'pg'])('on %s', (library) => {
  test('an event takes effect once per consumer, under concurrent repeats and failures', async () => {
    const t = await testOutbox({ migrated: false });
    const db = library === 'pg' ? t.pool : await testShop(t.env.DATABASE_URL);
    await Promise.all([installInbox(db), installInbox(db), t.pool.query(inboxSql)]);
    await t.sql('CREATE TABLE effects (queue text)');
    const execute = (tx, text) => (library === 'pg' ? tx.query(text) : tx.$executeRawUnsafe(text));
    let failures = 2;
    const processor = withInbox({ db }, async (job, tx) => {
      await execute(tx, `INSERT INTO effects SELECT '${job.queueName}' FROM pg_sleep(0.02)`);
      if (failures-- > 0) throw new Error('bank is away');
      return 'done';
    });

    const event = newEvent();
    const outcomes = await Promise.allSettled(Array.from({ length: 8 }, () => processor(jobFor(event))));
    const told = outcomes.map(({ value, reason }) => reason?.message ?? (value.skipped ? 'skipped' : value)).sort();
    expect(told).toEqual(['bank is away', 'bank is away', 'done', ...Array(5).fill('skipped')]);

    expect(await processor(jobFor(event, { queue: 'email' }))).toBe('done');
    expect(await withInbox({ db, consumer: 'email' }, async () => 'done')(jobFor(event))).toEqual({ skipped: true });
    expect(await t.sql('SELECT queue FROM effects ORDER BY 1')).toEqual([{ queue: 'email' }, { queue: 'refunds' }]);
    await expect(processor({ ...jobFor(event), id: '17' })).rejects.toThrow('did not come from Outdeck');
    await expect(processor({ ...jobFor(event), opts: {} })).rejects.toThrow('build it with jobFor');

    const careless = withInbox({ db }, (_job, tx) => execute(tx, 'SELECT 1/0').catch(() => 'swallowed'));
    await expect(careless(jobFor(newEvent()))).rejects.toThrow('transaction is aborted');
  });
});

test('a replay is skipped as a redelivery, and runs once more as a reprocessing', async () => {
  const t = await testOutbox();
  await installInbox(t.pool);
  const results = [];
  const processor = withInbox({ db: t.pool }, async () => 'done');
  t.consume('refunds', processor).on('completed', (job, result) => results.push({ job, result }));
  const deliver = async (count) => {
    await t.json('drain');
    await expect.poll(() => results.length).toBe(count);
    return results.at(-1);
  };

  await t.enqueue('refunds');
  expect((await deliver(1)).result).toBe('done');
  await t.json('replay', '--query', '1', '--yes');
  expect((await deliver(2)).result).toEqual({ skipped: true });
  await t.json('replay', '--query', '1', '--reprocess', '--yes');
  const { job, result } = await deliver(3);
  expect(result).toBe('done');
  expect(await processor(job)).toEqual({ skipped: true });
});

test('an event first handled by a reprocessing is not handled again by its late original', async () => {
  const t = await testOutbox({ migrated: false });
  const processor = withInbox({ db: t.pool }, async () => 'done');
  const event = newEvent();
  await expect(processor(jobFor(event))).rejects.toThrow('installInbox');
  await installInbox(t.pool);
  expect(await processor(jobFor(event, { reprocess: 'a' }))).toBe('done');
  expect(await processor(jobFor(event))).toEqual({ skipped: true });
});

test('the clean-up outlasts retention, counted from the last delivery', async () => {
  const t = await testOutbox({ migrated: false });
  await installInbox(t.pool);
  const processor = withInbox({ db: t.pool }, async () => 'done');
  const replayed = jobFor(newEvent());
  await processor(replayed);
  await t.sql(`UPDATE outdeck_inbox.events SET seen_at = now() - interval '100 days'`);
  await processor(replayed);
  await t.sql(`
    INSERT INTO outdeck_inbox.events (consumer, event_id, reprocess, seen_at)
    SELECT 'old', gen_random_uuid(), '', now() - interval '1 day' * CASE WHEN n <= 5 THEN 36 ELSE 38 END
    FROM generate_series(1, 6005) n`);

  await expect(pruneInbox(t.pool, {})).rejects.toThrow('retentionDays');
  expect(await pruneInbox(t.pool, { retentionDays: 90 })).toBe(0);
  expect(await pruneInbox(t.pool, { retentionDays: 7 })).toBe(6_000);
  expect(await processor(replayed)).toEqual({ skipped: true });
});

test('a queue can mix events with jobs from queue.add, and each such job takes effect once', async () => {
  const t = await testOutbox();
  await installInbox(t.pool);
  await t.sql('CREATE TABLE effects (id serial, source text)');
  const processor = withInbox({ db: t.pool, allowPlainJobs: true }, async (job, tx) => {
    await tx.query('INSERT INTO effects (source) VALUES ($1)', [isOutdeckJob(job) ? 'emit' : job.name]);
  });
  // Each job's first attempt fails after its commit, as it does when a consumer dies at that moment.
  const results = [];
  const diesOnce = async (job) => {
    const result = await processor(job);
    if (job.attemptsMade === 0) throw new Error('died');
    return result;
  };
  t.consume('refunds', diesOnce).on('completed', (_job, result) => results.push(result));
  const finished = (count) => expect.poll(() => results.length).toBe(count);

  // This id has the form of an event's job id.
  const options = { attempts: 2, jobId: `${crypto.randomUUID()}-1`, removeOnComplete: true };
  const { timestamp } = await t.queue('refunds').add('first', {}, options);
  await finished(1);
  await t.queue('refunds').add('same id again', {}, { ...options, timestamp: timestamp + 1 });
  await finished(2);
  await t.sql(`SELECT outdeck.enqueue('refunds', '{}', job => '{"attempts": 2, "backoff": 0}')`);
  await drain(t.outbox);
  await finished(3);

  expect(results).toEqual(Array(3).fill({ skipped: true }));
  const sources = (await t.sql('SELECT source FROM effects ORDER BY id')).map(({ source }) => source);
  expect(sources).toEqual(['first', 'same id again', 'emit']);
});
