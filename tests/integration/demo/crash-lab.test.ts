import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, expect, inject, test } from 'vitest';
import { runExperiment } from '@/lib/demo/lab/run';
import { startRedis } from '@/lib/demo/services/redis';
import { scratchDirectory } from '../../support/scratch';

const directory = scratchDirectory('lab');
const redis = await startRedis({ directory: join(directory, 'redis'), settings: { save: '' } });

afterAll(async () => {
  await redis.stop('SIGKILL');
  await rm(directory, { recursive: true, force: true });
});

/** Runs an experiment, checks that a process really died, and gives what was seen at each moment. */
async function observe(name) {
  const frames = await runExperiment(name, {
    postgresUrl: inject('postgresUrl'),
    redisUrl: redis.url,
    launcher: { cli: inject('cli'), cwd: directory },
    signal: new AbortController().signal,
  });
  expect(frames.flatMap(({ killed }) => killed?.signal ?? [])).toEqual(['SIGKILL']);
  return frames.map(({ stock, orders, outbox, jobs }) => ({ stock, orders, outbox, jobs }));
}

const untouched = { stock: 10, orders: [], outbox: [], jobs: [] };

test('no outbox, dead after the save: an order and no job', async () => {
  const [, after] = await observe('before-publish');
  expect(after).toMatchObject({ stock: 8, orders: [{ status: 'PROCESSING' }], outbox: [], jobs: [] });
});

test('no outbox, dead after the publish: a job and no order', async () => {
  const [, after] = await observe('after-publish');
  expect(after).toMatchObject({ ...untouched, jobs: [{ queue: 'orders', state: 'waiting' }] });
});

test('outbox, dead before the commit of placing: nothing changed and nothing sent', async () => {
  expect(await observe('placing-before-commit')).toEqual([untouched, untouched, untouched]);
});

test('outbox, dead before the commit of cancelling: nothing changed and nothing sent', async () => {
  const [before, ...later] = await observe('cancelling-before-commit');
  expect(before).toMatchObject({ stock: 8, orders: [{ status: 'PLACED', refunds: [] }], outbox: [], jobs: [] });
  expect(later).toEqual([before, before]);
});

test('outbox, dead after the commit: the row waits, and is sent after the restart', async () => {
  const [, dead, restarted] = await observe('after-commit');
  expect(dead).toMatchObject({ orders: [{ status: 'PROCESSING' }], outbox: [{ state: 'pending' }], jobs: [] });
  expect(restarted).toMatchObject({ outbox: [{ state: 'sent' }], jobs: [{ name: 'order-submitted' }] });
});

test('the relay, dead between the send and the mark: one job, one effect', async () => {
  const [, dead, restarted, consumed] = await observe('relay-before-mark');
  expect(dead).toMatchObject({ outbox: [{ state: 'pending' }], jobs: [{ state: 'waiting' }] });
  expect(restarted).toMatchObject({ outbox: [{ state: 'sent' }], jobs: dead.jobs });
  expect(consumed).toMatchObject({ orders: [{ status: 'PLACED' }], jobs: [{ state: 'completed', runs: 1 }] });
  expect(consumed.outbox.filter(({ queue }) => queue === 'shipping')).toHaveLength(1);
});

test('the consumer, dead after its commit: the job runs again, one refund', async () => {
  const [, dead, restarted] = await observe('consumer-after-commit');
  const refund = ({ jobs, orders }) => ({ ...jobs.find(({ queue }) => queue === 'refunds'), ...orders[0] });
  expect(refund(dead)).toMatchObject({ state: 'active', runs: 1, refunds: [2_800] });
  expect(refund(restarted)).toMatchObject({ state: 'completed', runs: 2, skipped: true, refunds: [2_800] });
});
