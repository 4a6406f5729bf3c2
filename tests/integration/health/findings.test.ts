import { call } from '@orpc/server';
import { UnrecoverableError } from 'bullmq';
import { split } from 'shlex';
import { expect, test } from 'vitest';
import { checkUp } from '@/lib/operations/health/status';
import { router } from '@/lib/operations/router';
import { recordConsumerFailures } from '@/lib/store/outcomes/settle';
import { runCli } from '../../support/outbox';
import { actionRig, UNROUTED } from '../actions/rig';
import { watchedOutbox } from './support';

const act = (box, operation, input) => call(operation, { outbox: 'default', ...input }, box.as());

/** Runs a finding's own command, as it would be pasted into a shell. */
async function follow(box, finding, ...flags) {
  expect(await box.cli(...split(finding.next.command).slice(1), ...flags)).toMatchObject({ exitCode: 0 });
}

test('each fault of a queue or its messages is named alone, and its next step clears it', async () => {
  const box = await watchedOutbox();
  await box.finds('no-worker');
  const worker = box.cli('worker');
  await box.finds();

  const queue = "it's a $queue";
  await act(box, router.queues.pause, { queue, reason: 'Deploying' });
  const [paused] = await box.finds('queue-paused');
  expect(paused.message).toBe(`${queue} was paused by admin@example.com: Deploying`);
  await follow(box, paused);
  await box.finds();

  await box.redis.set('bull:orders:wait', 'not a list');
  await box.enqueue('orders');
  expect((await box.finds('queue-refusing'))[0].evidence[0]).toContain('WRONGTYPE');
  await box.redis.del('bull:orders:wait');
  await expect.poll(() => box.jobs('orders')).toHaveLength(1);
  const [job] = await box.jobs('orders');
  await box.redis.hincrby(`bull:orders:${job.id}`, 'timestamp', -10_000);
  await box.finds('no-consumer');

  await act(box, router.queues.limit, { queue: 'orders', maxDepth: 1 });
  await box.enqueue('orders');
  await box.redis.hincrby(`bull:orders:${job.id}`, 'timestamp', 600_000);
  await box.finds('queue-throttled');
  await act(box, router.queues.limit, { queue: 'orders', maxDepth: null });

  let broken = false;
  box.consume('orders', async () => {
    if (broken) throw new UnrecoverableError('Card 4242 was declined');
  });
  await box.finds();
  await expect
    .poll(async () => (await act(box, router.queues.list)).items)
    .toMatchObject([{ name: 'orders', sent: 2, jobs: { completed: 2, consumers: 1 } }]);
  broken = true;
  await box.enqueue('orders');
  const [failing] = await box.finds('consumers-failing');
  expect(failing.evidence).toEqual(['Commonest error: Card <n> was declined']);
  broken = false;
  await follow(box, failing, '--yes');
  await box.finds();

  await box.enqueue('bad:topic', {}, { key: 'order-93' });
  await box.finds('messages-failed');
  await box.enqueue('bad:topic', {}, { key: 'order-93' });
  const [blocked] = await box.finds('key-blocked');
  expect(blocked.evidence[0]).toMatch(/^Key order-93 has 1 waiting behind message \d+$/);
  expect(blocked.next.text).toContain('outdeck route set');
  await box.json('route', 'set', 'bad:topic', 'orders');
  await follow(box, blocked, '--yes');
  await box.finds();

  await box.pool.query(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'presence is closed'; END $$;
    CREATE TRIGGER refuse BEFORE INSERT OR UPDATE OR DELETE ON outdeck.presence EXECUTE FUNCTION refuse()`);
  // Two loops write to the table, and either may fail first.
  await expect.poll(async () => (await box.finds('loop-failing'))[0].message).toContain('presence');
  await box.sql('DROP TRIGGER refuse ON outdeck.presence');

  for (let n = 0; n < 8; n++) await box.enqueue(`bad:${n}`);
  await expect.poll(async () => (await box.status()).stuck).toBe(8);
  expect((await box.finds('messages-failed'))[0].message).toContain('7 others');

  worker.kill();
  expect((await box.finds('no-worker', 'messages-failed'))[0].evidence[0]).toContain('was stopped');
});

async function openTransaction(box, statement) {
  const client = await box.pool.connect();
  await client.query(`BEGIN ISOLATION LEVEL REPEATABLE READ; ${statement}`);
  const end = async () => {
    await client.query('ROLLBACK');
    client.release();
  };
  return { pid: client.processID, end };
}

async function relaying() {
  const box = await watchedOutbox();
  const worker = box.cli('worker');
  box.consume('orders', async () => {}, { concurrency: 20 });
  await box.enqueue('orders');
  await expect.poll(async () => (await box.status()).sent).toBe(1);
  await box.finds();
  return { box, worker };
}

async function lockedLane() {
  const { box } = await relaying();
  const { pid, end } = await openTransaction(box, 'LOCK outdeck.sent IN SHARE MODE; SELECT 1');
  try {
    await box.enqueue('orders');
    const [stalled] = await box.finds('worker-stalled');
    expect(stalled.evidence.at(-1)).toContain(`Postgres process ${pid} `);
  } finally {
    await end();
  }
  await box.finds();
}

async function slowRelay(age, code, said) {
  const { box } = await relaying();
  await box.sql(`
    CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.002); RETURN NEW; END';
    CREATE TRIGGER dawdle BEFORE INSERT ON outdeck.sent FOR EACH ROW EXECUTE FUNCTION dawdle()`);
  await box.sql(`
    SELECT count(outdeck.enqueue('orders', '{}')) FROM generate_series(1, 7000);
    UPDATE outdeck.ready SET due_at = due_at - interval '${age}'`);
  await expect.poll(async () => (await box.finds(code))[0].next.text).toContain(said);
  await box.sql(`CREATE OR REPLACE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'`);
  await box.finds();
}

async function frozenWorkerAndOldSnapshot() {
  const { box, worker } = await relaying();
  const { pid, end } = await openTransaction(box, 'SELECT 1');
  worker.kill('SIGSTOP');
  try {
    const [silent, transaction] = await box.finds('no-worker', 'long-transaction');
    expect(silent.evidence[0]).toContain('fell silent');
    expect(transaction.next.command).toContain(`pg_terminate_backend(${pid})`);
  } finally {
    await end();
  }
  worker.kill('SIGCONT');
  await box.finds();
}

test('faults that take time to show: a lock, a slow relay, a frozen worker and an old snapshot', async () => {
  await Promise.all([
    lockedLane(),
    slowRelay('0 s', 'falling-behind', 'Slow the producers'),
    slowRelay('2 min', 'messages-overdue', 'it should drain in about'),
    frozenWorkerAndOldSnapshot(),
  ]);
});

test('an unreadable outbox says why, and gives no figures', async () => {
  const box = await watchedOutbox({ migrated: false });
  expect(await box.status()).toMatchObject({ readable: false, pending: null, findings: [{ code: 'schema-behind' }] });
  const [behind] = await box.finds('schema-behind');
  await follow(box, behind);
  await box.finds('no-worker');

  await box.sql(`INSERT INTO outdeck.migrations VALUES ('9999_future')`);
  const ahead = await box.cli('status', '--json');
  expect([ahead.exitCode, JSON.parse(ahead.stdout).findings[0].code]).toEqual([3, 'schema-ahead']);

  await box.redisServer.stop();
  const closed = `postgresql://app:hunter2@127.0.0.1:${new URL(box.redisServer.url).port}/shop`;
  const down = await runCli(['doctor'], { DATABASE_URL: closed });
  expect([down.exitCode, down.stdout]).toEqual([4, expect.stringContaining('[postgres-down]')]);
  expect(down.stdout + down.stderr).not.toContain('hunter2');
});

test('the queue with the most stuck messages comes first, and hides no error of another', async () => {
  const t = await actionRig();
  await t.enqueueMany(UNROUTED, 2, { keys: 1 });
  await t.failInConsumer('email', 3);
  await t.enqueueMany('shipping', 600);
  await t.drain();
  const messages = await t.sql(`SELECT id, batch::int FROM outdeck.sent WHERE queue = 'shipping'`);
  await recordConsumerFailures(
    t.outbox.db,
    messages.map((message) => ({ message, error: 'No carrier', stack: null, attempts: 3 })),
  );

  const { findings } = (await checkUp(t.outbox)).status;
  expect(findings.filter(({ code }) => /failing|blocked/.test(code))).toMatchObject([
    { subject: 'shipping', evidence: ['Commonest error: No carrier'] },
    { subject: 'email', evidence: ['Error: The consumer is broken'] },
    { subject: UNROUTED },
  ]);
});
