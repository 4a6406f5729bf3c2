import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { call } from '@orpc/server';
import { execa } from 'execa';
import getPort from 'get-port';
import { expect, onTestFinished, test } from 'vitest';
import which from 'which';
import { health } from '@/lib/operations/health';
import { webReadiness } from '@/lib/operations/health/fleet';
import { openFleet } from '@/lib/runtime/fleet';
import { workerMetrics } from '@/worker/metrics';
import { Worker } from '@/worker/worker';
import { Link } from '../../support/link';
import { runCli } from '../../support/outbox';
import { watchedOutbox } from './support';

const shipped = (file) => join(import.meta.dirname, '../../../monitoring', file);
const promtool = await which('promtool', { nothrow: true });

async function scrapedWorker() {
  const box = await watchedOutbox();
  const port = await getPort({ host: '127.0.0.1' });
  await box.sql(`SELECT outdeck.enqueue('queue-' || n, '{}') FROM generate_series(100, 209) n`);
  await box.enqueue('a "quoted\\" name');
  const env = { ...box.env, OUTDECK_WORKER_PORT: String(port) };
  runCli(['worker'], env);
  const get = (path) =>
    fetch(`http://127.0.0.1:${port}${path}`).then(
      async (response) => ({ status: response.status, text: await response.text() }),
      () => ({}),
    );
  await expect
    .poll(async () => (await get('/metrics')).text, { interval: 500 })
    .toContain('outdeck_worker_sent_total{outbox="default"} 111');
  await expect.poll(async () => (await box.status()).sent).toBe(111);
  return { box, env, get };
}

test("the worker's port gives bounded metrics, and probes that follow the relay", async () => {
  const { box, env, get } = await scrapedWorker();
  await expect.poll(async () => (await get('/metrics')).text).toContain('queue=":other",state="sent"} 11');
  const { text } = await get('/metrics');
  expect(text.match(/^outdeck_lag_seconds/gm)).toHaveLength(101);
  for (const file of ['alerts.yml', 'grafana-dashboard.json']) {
    for (const name of (await readFile(shipped(file), 'utf8')).match(/outdeck_\w+/g))
      expect(text).toContain(`# TYPE ${name} `);
  }
  expect(await runCli(['worker'], env)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('OUTDECK_WORKER_PORT'),
  });

  await expect.poll(() => get('/readyz')).toEqual({ status: 200, text: '{"ready":true}' });
  await box.redisServer.stop();
  await expect.poll(() => get('/readyz')).toEqual({ status: 503, text: '{"ready":false,"code":"REDIS_UNAVAILABLE"}' });
  expect(await get('/healthz')).toEqual({ status: 200, text: '{"alive":true}' });
  expect(await webReadiness(box.fleet)).toEqual({ ready: true });
});

test.skipIf(!promtool)('promtool accepts the metrics, the rules and the tests of the rules', async () => {
  const box = await watchedOutbox();
  await box.enqueue('a "quoted\\" name');
  const input = await (await workerMetrics(new Worker(box.fleet))).metrics();
  expect(input).toContain('outdeck_findings{outbox="default",code="no-worker",severity="critical"} 1');
  await execa(promtool, ['check', 'metrics'], { input });
  await execa(promtool, ['check', 'rules', '--lint-fatal', shipped('alerts.yml')]);
  await execa(promtool, ['test', 'rules', shipped('alerts.test.yml')]);
});

test('an outbox that does not answer keeps no other waiting, and is then named as down', async () => {
  const [well, other] = await Promise.all([watchedOutbox(), watchedOutbox()]);
  const link = await Link.to(other.env.DATABASE_URL);
  const distant = openFleet({
    OUTDECK_LOG_LEVEL: 'silent',
    ...other.env,
    DATABASE_URL: `${link.url}?connect_timeout=2`,
  });
  onTestFinished(() => {
    link.close();
    return distant.close();
  });
  const { context } = well.as('viewer');
  const fleet = { ...well.fleet, outboxes: [well.outbox, { ...distant.outboxes[0], name: 'distant' }] };
  const codes = async () => {
    const { items } = await call(health.fleet, undefined, { context: { ...context, fleet } });
    return items.map(({ status }) => status?.findings[0].code);
  };

  link.silence();
  expect((await codes())[1]).toBeUndefined();
  await expect.poll(codes).toEqual(['no-worker', 'postgres-down']);
  expect(await webReadiness(distant)).toEqual({ ready: false, code: 'POSTGRES_UNAVAILABLE' });
  link.restore();
  await expect.poll(codes).toEqual(['no-worker', 'no-worker']);
});
