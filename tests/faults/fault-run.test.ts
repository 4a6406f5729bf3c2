import { join } from 'node:path';
import { expect, inject, test } from 'vitest';
import { faultRun } from './run/fault-run';
import { faults } from './run/faults';

const cli = inject('cli');
const seed = Number(process.env.FAULT_SEED ?? 1);
const kinds = Object.keys(faults).length;
const short = { cli, seed, workers: 2, sweepAtEnd: true };
const withFlaw = (flaw) => [join(import.meta.dirname, 'run/broken-relay.js'), flaw];

test('under every kind of fault, nothing is lost, invented, doubled or reordered', async ({ signal }) => {
  const report = await faultRun({ ...short, signal, events: 10_000, faults: kinds });

  expect(report).toMatchObject({ examples: [], lost: 0, invented: 0, duplicated: 0, outOfOrder: 0 });
  expect(report).toMatchObject({ incidents: 0, attemptsSpent: 0, crashes: [], atRest: true });
  expect(report).toMatchObject({ unseen: 0, wronglySettled: 0, wronglyStuck: 0 });
  expect(report.failed).toBeGreaterThan(0);
  expect(report.committed).toBeGreaterThanOrEqual(10_000);
  expect(report.transactions.rolledBack).toBeGreaterThan(0);
  expect(Object.keys(report.struck)).toHaveLength(kinds);
});

test('with Redis also flushed, rolled back and evicting, nothing is lost or invented', async ({ signal }) => {
  const report = await faultRun({ ...short, signal, events: 6_000, faults: 14, loss: true });

  expect(report).toMatchObject({ lost: 0, invented: 0, attemptsSpent: 0, crashes: [], atRest: true });
  expect(report).toMatchObject({ unseen: 0, wronglySettled: 0 });
  expect(report.evictedKeys).toBeGreaterThan(0);
  expect(report.incidents).toBeGreaterThan(0);
});

test('on ordered queues, with failing and killed consumers, each key runs in order and alone', async ({ signal }) => {
  const report = await faultRun({ ...short, signal, ordered: true, events: 4_000, faults: 7 });

  expect(report).toMatchObject({ examples: [], lost: 0, invented: 0, outOfOrder: 0, overlapping: 0 });
  expect(report).toMatchObject({ incidents: 0, failed: 0, crashes: [], atRest: true });
  expect(report.failedAttempts).toBeGreaterThan(0);
  expect(report.retries).toBeGreaterThan(0);
});

test('the checker catches queues that are not ordered', async ({ signal }) => {
  const kinds = ['reply from Redis lost'];
  const plan = { ordered: true, forgetsToOrder: true, workers: 1, kinds, events: 1_000, faults: 1 };
  const report = await faultRun({ ...short, signal, ...plan });

  expect(report.outOfOrder).toBeGreaterThan(0);
  expect(report.overlapping).toBeGreaterThan(0);
  expect(report).toMatchObject({ lost: 0, invented: 0 });
});

test('the checker catches a relay that marks before it sends', async ({ signal }) => {
  const brokenRelay = withFlaw('marks-first');
  const kinds = ['SIGKILL before Redis gets the batch'];
  const report = await faultRun({ ...short, signal, brokenRelay, kinds, events: 500, faults: 2 });

  expect(report.lost).toBeGreaterThan(0);
  expect(report.unseen).toBeGreaterThanOrEqual(report.lost);
  expect(report).toMatchObject({ invented: 0, duplicated: 0 });
});

test('the checker catches a relay without the duplicate guard', async ({ signal }) => {
  const brokenRelay = withFlaw('unguarded');
  const kinds = ['SIGKILL after Redis took the batch'];
  const report = await faultRun({ ...short, signal, brokenRelay, kinds, events: 500, faults: 3 });

  expect(report.duplicated).toBeGreaterThan(0);
  expect(report).toMatchObject({ invented: 0, lost: 0 });
});
