import { call } from '@orpc/server';
import { Worker } from 'bullmq';
import pg from 'pg';
import { expect, onTestFinished } from 'vitest';
import { health } from '@/lib/operations/health';
import { openFleet } from '@/lib/runtime/fleet';
import { runCli } from '../../support/outbox';

/**
 * An application on a deployment. Outdeck gets only `env`. The producer and the consumers have connection settings
 * of their own, `database` for pg and `redis` for BullMQ, so they do not depend on how Outdeck reads its URLs.
 */
export async function testApplication({ env, database = { connectionString: env.DATABASE_URL }, redis, prefix }) {
  const pool = new pg.Pool({ ...database, max: 2 }).on('error', () => {});
  onTestFinished(() => pool.end());
  const sql = async (text, values = []) => (await pool.query(text, values)).rows;
  const cli = (...args) => runCli(args, env);
  const json = async (...args) => {
    const { stdout, stderr } = await cli(...args, '--json');
    if (!stdout) throw new Error(`outdeck ${args.join(' ')}: ${stderr}`);
    return JSON.parse(stdout);
  };
  await json('migrate');
  const fleet = openFleet({ OUTDECK_LOG_LEVEL: 'silent', ...env });
  onTestFinished(() => fleet.close());
  const context = { fleet, actor: { kind: 'person', name: 'viewer@example.com', role: 'viewer' } };

  return {
    sql,
    cli,
    json,
    findings: async () => (await call(health.status, { outbox: 'default' }, { context })).findings,
    /** Commits the payloads {"n": from} to {"n": to} under one key. */
    emit: (topic, from, to) =>
      sql(`SELECT outdeck.enqueue($1, '{"n":' || n || '}', 'key') FROM generate_series($2::int, $3) n`, [
        topic,
        from,
        to,
      ]),
    count: async (rows) => (await sql(`SELECT count(*)::integer FROM outdeck.${rows}`))[0].count,
    /** Starts a consumer that removes finished jobs. `received` fills with their numbers. */
    consume(queue, processor = () => {}) {
      const received = [];
      const run = async (job) => {
        await processor(job);
        received.push(job.data.n);
      };
      const options = { connection: redis, prefix, removeOnComplete: { count: 0 }, runRetryDelay: 100 };
      const worker = new Worker(queue, run, options).on('error', () => {});
      onTestFinished(() => worker.close(true));
      return { received, worker };
    },
  };
}

export const numbers = (from, to) => Array.from({ length: to - from + 1 }, (_, index) => from + index);

/** What every deployment must do: relay in order through a crash, follow outcomes, repair a loss, and be operated. */
export async function expectEverythingWorks(
  app,
  { flush, risks = ['redis-not-persistent'], queues: [orders, mail] = ['orders', 'mail'] },
) {
  const workers = [app.cli('worker'), app.cli('worker')];
  const { received } = app.consume(orders);
  await app.emit(orders, 1, 1_000);
  await expect.poll(() => received.length).toBeGreaterThan(0);
  await app.emit(orders, 1_001, 2_000);
  workers[0].kill('SIGKILL');
  await expect.poll(() => received.length).toBeGreaterThanOrEqual(2_000);
  await expect.poll(() => app.count('sent WHERE outcome IS NULL')).toBe(0);

  await app.emit(mail, 1, 10);
  await expect.poll(() => app.count('sent')).toBe(2_010);
  await flush();
  await expect.poll(() => app.count('incidents WHERE messages = 10 AND resent')).toBe(1);

  let broken = true;
  const mailer = app.consume(mail, (job) => {
    if (broken && job.data.n === 10) throw new Error('no such mailbox');
  });
  await expect.poll(() => app.count(`held WHERE hold = 'consumer'`)).toBe(1);
  expect((await app.json('list', '--query', 'cause:consumer')).items).toMatchObject([{ queue: mail, state: 'stuck' }]);
  broken = false;
  await app.json('retry', '--query', 'state:stuck', '--yes');
  await expect.poll(() => mailer.received).toEqual(numbers(1, 10));
  await expect.poll(() => app.count('sent WHERE outcome IS NOT NULL')).toBe(2_010);

  expect(received).toEqual(numbers(1, 2_000));
  expect(await app.json('status')).toMatchObject({ pending: 0, stuck: 0, sent: 2_010, lagSeconds: 0 });
  const findings = async () => (await app.findings()).map(({ code }) => code).sort();
  await expect.poll(findings).toEqual(['redis-lost-data', ...risks]);
  expect(JSON.stringify(await app.json('doctor'))).not.toMatch(/Cannot use|refused/);
  await app.json('prune', '--older-than', '0s', '--yes');
  expect(await app.count('messages')).toBe(0);

  await mailer.worker.close();
  await app.emit(mail, 1, 3);
  await expect.poll(() => app.count('sent')).toBe(3);
  const erasure = await app.json('erase', '--query', 'payload.n:2', '--yes');
  expect(erasure).toMatchObject({ status: 'done', changed: 1 });
  expect(erasure.effects.map(({ code }) => code)).toEqual(expect.arrayContaining(['jobs-deleted', 'entries-deleted']));
  expect(await app.json('reset', '--yes')).toMatchObject({ messages: 2, jobs: 2 });

  workers[1].kill('SIGTERM');
  expect((await workers[1]).exitCode).toBe(0);
}
