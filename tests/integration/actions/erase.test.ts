import { call } from '@orpc/server';
import { UnrecoverableError } from 'bullmq';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { sweepOnce } from '@/lib/operations/outcomes/sweep';
import { router } from '@/lib/operations/router';
import { planStep, takeStep } from '@/lib/operations/runs/advance';
import { advanceRuns, driveRun } from '@/lib/operations/runs/drive';
import { requireRun } from '@/lib/operations/runs/view';
import { renewStatistics, sampledTables } from '@/lib/store/erasure/statistics';
import { Link } from '../../support/link';
import { testDatabase } from '../../support/outbox';
import { ADA, eraseRig, QUERY, TRACE } from './erase-rig';
import { actionRig, counts } from './rig';

test('after an erasure neither Postgres nor Redis holds the address, and other events are whole', async () => {
  const t = await eraseRig();
  const { operate } = t;
  const ada = (topic, n, options) => t.enqueue(topic, { n, email: ADA }, options);
  const bob = (topic, n, options) => t.enqueue(topic, { n, email: 'bob@example.com' }, options);
  const idOf = async (event) => (await t.sql('SELECT id FROM outdeck.messages WHERE event_id = $1', [event]))[0].id;
  await t.route('order', ['mail', 'idle'], { options: { attempts: 2, backoff: { type: 'fixed', delay: 1 } } });
  await t.route('brief', ['brief'], { options: { removeOnComplete: true, removeOnFail: true } });
  await operate(router.queues.set, { queue: 'steps', ordered: true });

  const consumers = ['mail', 'brief'].map((queue) =>
    t.consume(queue, async (job) => {
      const { n, email } = job.data;
      await job.log(`Writing to ${encodeURIComponent(email)}`);
      await job.updateProgress({ email });
      if (n === 1) throw new Error(`550 no mailbox <${email.toUpperCase()}>`);
      if (n === 2) throw new UnrecoverableError(`Duplicate of ${ADA}`);
      return { sentTo: email };
    }),
  );
  const options = { key: `customer:${ADA}`, tenant: ADA, headers: { to: ADA }, idempotencyKey: `welcome-${ADA}` };
  await ada('order', 0, options);
  await ada('order', 1);
  const edited = await ada('mail', 2);
  const purged = await ada('mail', 0, { idempotencyKey: `receipt-${ADA}` });
  await ada('brief', 0);
  await ada('brief', 2);
  await bob('order', 0, { idempotencyKey: 'bob' });
  await bob('mail', 2);
  await ada('steps', 0, { key: ADA });
  await t.redis.set(`bull:mail:${crypto.randomUUID()}-1`, 'not a job');
  await t.queue('mail').add('theirs', { email: 'eve@example.com' });
  await t.drain();
  await expect.poll(() => t.queue('mail').getJobCounts('completed', 'failed')).toEqual({ completed: 4, failed: 3 });
  await expect.poll(() => t.queue('brief').getJobCountByTypes('waiting', 'active')).toBe(0);
  await Promise.all(consumers.map((consumer) => consumer.close()));
  await sweepOnce(t.outbox);

  await t.act('replay', { q: `${QUERY} queue:mail topic:order`, reason: `Asked by ${ADA}`, requestId: ADA });
  await t.act('purge', { ids: [await idOf(purged)], reason: `${ADA} wrote in` });
  await t.act('purge', { q: `key:${ADA}` });
  await t.act('edit', { id: await idOf(edited), payload: '{"n":3}', delivery: '1' });
  await t.act('purge', { q: QUERY, dryRun: true });
  await t.act('erase', { q: `tenant:${ADA}`, dryRun: true });
  await ada('later', 0, { sendAt: '2999-01-01' });
  await ada('later', 9, { key: ADA });
  await t.act('purge', { q: `${QUERY} payload.n:9`, reason: 'Unwanted' });
  await operate(router.queues.pause, { queue: 'idle', tenant: ADA, reason: `Complaint from ${ADA}` });
  await t.sql(`INSERT INTO outdeck.alert_notices (channel, notice) VALUES ('hook', $1)`, [
    { text: `Key ${ADA} is held` },
  ]);
  await t.sql('ANALYZE');

  const others = () => t.sql(`SELECT * FROM outdeck.messages WHERE payload NOT LIKE '%ada.%' ORDER BY id`);
  const theirEvents = async () =>
    (await t.redis.xrange('bull:mail:events', '-', '+')).filter(([, fields]) => /^\d+$/.test(fields[3]));
  const before = { messages: await others(), events: await theirEvents() };
  const preview = await t.act('erase', { q: `${QUERY} -queue:idle`, dryRun: true, reason: `Request of ${ADA}` });
  expect(preview).toMatchObject({ query: 'payload.email:[erased] -queue:idle', summary: '9 messages will be erased.' });
  expect(counts(preview.effects)).toMatchObject({ 'audit-redacted': 5, 'pauses-ended': 1 });
  expect((await t.traces()).length).toBeGreaterThan(30);

  const receipt = await t.finish(await t.run('start', { id: preview.id }));
  expect(receipt).toMatchObject({ status: 'done', changed: 9, reason: 'Request of [erased]', skipped: [] });
  expect(counts(receipt.unreached)).toEqual({ elsewhere: 0 });
  expect(await t.traces()).toEqual([]);
  expect({ messages: await others(), events: await theirEvents() }).toEqual(before);
  expect(before.events.length).toBeGreaterThan(3);
  expect(await t.sql('SELECT key FROM outdeck.idempotency_keys')).toEqual([{ key: 'bob' }]);
  expect(await t.sql(`SELECT error FROM outdeck.held`)).toEqual([{ error: 'Duplicate of [erased]' }]);
  expect((await t.jobs('idle')).map(({ data }) => data.email)).toEqual(['bob@example.com']);
  expect((await t.queue('mail').getCompleted()).map(({ returnvalue }) => returnvalue.sentTo).sort()).toEqual([
    'bob@example.com',
    'eve@example.com',
  ]);
  expect((await t.run('list')).items.at(-1)).toMatchObject({ query: 'payload.email:[erased] queue:mail topic:order' });
  await t.expectRightCounts();

  // Only the edited message is still to be sent, and nothing counts as lost.
  expect(await t.drain()).toBe(1);
  expect(await t.sql('TABLE outdeck.incidents')).toEqual([]);
});

test('an ordered queue goes on in order past erased jobs, whether they wait, have failed or are in line', async () => {
  const t = await eraseRig();
  await t.operate(router.queues.set, { queue: 'steps', ordered: true });
  await t.sql(
    `SELECT outdeck.enqueue('steps', json_build_object('n', n, 'key', key, 'email', CASE WHEN n % 3 = 0 THEN $1 END), key)
     FROM generate_series(0, 239) n, unnest('{waits,fails}'::text[]) key ORDER BY n, key DESC`,
    [ADA],
  );
  await t.sql(`SELECT outdeck.enqueue('steps', json_build_object('email', $1::text), $1) FROM generate_series(1, 3)`, [
    ADA,
  ]);
  await t.drain();
  const failing = t.consume('steps', null);
  const jobs = [await failing.getNextJob('a', { block: false }), await failing.getNextJob('a', { block: false })];
  expect(jobs.map(({ data }) => data.key)).toEqual(['waits', 'fails']);
  await jobs[0].moveToDelayed(Date.now() + 3_600_000, 'a');
  await jobs[1].moveToFailed(new UnrecoverableError(`No ${ADA}`), 'a', false);
  await t.drain();
  expect(await t.places()).toMatchObject({ consumer: 1, queued: 40 });

  expect(await t.erase(QUERY)).toMatchObject({ changed: 163, skipped: [] });
  expect(await t.traces()).toEqual([]);
  const seen = { waits: [], fails: [] };
  t.consume('steps', async ({ data }) => void seen[data.key].push(data.n), { concurrency: 8 });
  const kept = [...Array(240).keys()].filter((n) => n % 3 > 0);
  // No worker helps here: the jobs that were in Redis release each other.
  await expect.poll(() => seen.waits.length).toBe(133);
  await expect.poll(() => t.drain().then(() => seen)).toEqual({ waits: kept, fails: kept });
  await t.expectRightCounts();
  expect(await t.sql('TABLE outdeck.incidents')).toEqual([]);
});

test("it reaches a former prefix, captured rows and a restored Redis, and spares a copy's failures", async () => {
  const t = await eraseRig();
  const copy = await actionRig({ env: { REDIS_URL: t.env.REDIS_URL } });
  const tenant = 'mugshop';
  await t.route('old', ['old'], { prefix: 'app' });
  await t.enqueue('old', { email: ADA }, { tenant });
  await t.enqueue('mail', { email: ADA }, { tenant });
  await t.enqueue('mail', { email: 'bob@example.com' }, { tenant });
  await copy.enqueue('theirs', { email: 'eve@example.com' }, { tenant });
  await Promise.all([t.drain(), copy.drain()]);
  const take = (queue, prefix) => t.consume(queue, null, { prefix }).getNextJob('a', { block: false });
  await (await take('old', 'app')).moveToCompleted({ sentTo: ADA }, 'a', false);
  await (await take('theirs', 'bull')).moveToFailed(new UnrecoverableError('mugshop is closed'), 'a', false);
  await t.route('old', ['old'], { prefix: null });
  await t.sql('CREATE TABLE events (id serial PRIMARY KEY, topic text, tenant text, payload jsonb)');
  await t.operate(router.attachments.cutOver, { table: 'events', choices: { from: 'now' }, oldRelayRunning: true });
  await t.sql(`INSERT INTO events VALUES (1, 'mail', $1, $2)`, [tenant, { email: ADA }]);
  await t.sql('DELETE FROM events');
  const snapshot = await Promise.all(
    (await t.redis.keys('bull:mail:*')).map(async (key) => [key, await t.redis.dumpBuffer(key)]),
  );

  expect(await t.erase(`tenant:${tenant} ${QUERY}`)).toMatchObject({ changed: 3 });
  expect(await t.traces()).toEqual([]);
  await sweepOnce(copy.outbox);
  expect(await copy.sql('SELECT error FROM outdeck.held')).toEqual([{ error: 'mugshop is closed' }]);

  for (const [key, dump] of snapshot) await t.redis.restore(key, 0, dump, 'REPLACE');
  await t.erase(QUERY);
  expect((await t.jobs('mail')).map(({ data }) => data.email)).toEqual(['bob@example.com']);
});

test("it redacts the result that another event's job left for its successor on an ordered queue", async () => {
  const t = await eraseRig();
  await t.operate(router.queues.set, { queue: 'steps', ordered: true });
  await t.route('steps', ['steps'], { options: { removeOnComplete: true } });
  await t.enqueueMany('steps', 2, { keys: 1 });
  await t.drain();
  const consumer = t.consume('steps', null);
  await (await consumer.getNextJob('a', { block: false })).moveToCompleted({ copyTo: ADA }, 'a', false);

  await t.erase(QUERY);
  expect(await t.traces()).toEqual([]);
  await sweepOnce(t.outbox);
  expect(await t.sql('SELECT outcome FROM outdeck.sent ORDER BY id')).toEqual([
    { outcome: 'completed' },
    { outcome: null },
  ]);
  expect((await consumer.getNextJob('a', { block: false })).data).toEqual({ n: 2 });
});

test("it takes the jobs that an old snapshot brought back out of their keys' lines", async () => {
  const t = await eraseRig();
  await t.operate(router.queues.set, { queue: 'steps', ordered: true });
  await t.sql(
    `SELECT outdeck.enqueue('steps', json_build_object('email', $1::text), $1 || ':' || n) FROM generate_series(1, 30) n`,
    [ADA],
  );
  await t.drain();
  const snapshot = await Promise.all(
    (await t.redis.keys('bull:steps:*')).map(async (key) => [key, await t.redis.dumpBuffer(key)]),
  );
  await t.erase(QUERY);
  for (const [key, dump] of snapshot) await t.redis.restore(key, 0, dump, 'REPLACE');
  // With these, the scan meets some lines a page before their jobs.
  await t.redis.mset(Array.from({ length: 5_000 }, (_, nth) => [`other:${nth}`, '']).flat());

  await t.erase(QUERY);
  expect(await t.redis.keys('*lovelace*')).toEqual([]);
});

test('it erases a replay from after its preview, although retention has deleted the original', async () => {
  const t = await eraseRig();
  await t.enqueue('mail', { email: ADA });
  await t.drain();
  await (await t.consume('mail', null).getNextJob('a', { block: false })).moveToCompleted(null, 'a', false);
  const preview = await t.act('erase', { q: QUERY, dryRun: true });
  await t.act('replay', { q: 'queue:mail' });
  expect(await t.prune()).toBe(1);

  await t.finish(await t.run('start', { id: preview.id }));
  expect(await t.traces()).toEqual([]);
  await t.expectRightCounts();
});

test("Postgres's statistics keep no sample of captured rows, pauses, alerts or the erasure's own query", async () => {
  const t = await eraseRig();
  await t.sql('CREATE TABLE events (id serial PRIMARY KEY, topic text, payload jsonb)');
  await t.operate(router.attachments.cutOver, { table: 'events', choices: { from: 'now' }, oldRelayRunning: true });
  await t.sql(`INSERT INTO events VALUES (1, 'mail', $1), (2, 'mail', '{}')`, [{ email: ADA }]);
  await t.sql('DELETE FROM events');
  for (const queue of ['one', 'two']) {
    await t.operate(router.queues.pause, { queue, tenant: ADA, reason: 'Leaving' });
    await t.operate(router.queues.pause, { queue, reason: `Complaint from ${ADA}` });
    await t.sql(`INSERT INTO outdeck.alert_notices (channel, notice) VALUES ('hook', $1)`, [{ text: ADA }]);
  }
  await t.act('erase', { q: 'tenant:someone-else', dryRun: true });
  await t.sql('ANALYZE');
  await t.sql('DELETE FROM outdeck.alert_notices');
  await t.drain();

  expect(await t.erase(QUERY)).toMatchObject({ changed: 1 });
  expect(await t.traces()).toEqual([]);
});

test('a step that was planned before another process found a later replay is not taken without its locks', async () => {
  const t = await eraseRig();
  await t.enqueue('mail', { email: ADA });
  await t.drain();
  await (await t.consume('mail', null).getNextJob('a', { block: false })).moveToCompleted(null, 'a', false);
  const { id } = await t.act('erase', { q: QUERY, dryRun: true });
  await t.act('replay', { q: 'queue:mail' });
  await t.prune();
  await t.run('start', { id, ratePerSecond: 1_000 });
  const plan = async () => planStep(t.outbox, await requireRun(t.outbox, id));
  await takeStep(t.outbox, await plan());

  const step = await plan();
  expect((await takeStep(t.outbox, step)).erasing.left).toHaveLength(1);
  expect(await takeStep(t.outbox, step)).toBeUndefined();
});

test("a failed job of the database's copy goes on holding its key", async () => {
  const t = await eraseRig();
  const copy = await actionRig({ env: { REDIS_URL: t.env.REDIS_URL } });
  await copy.sql('UPDATE outdeck.outbox SET id = $1', [(await t.sql('SELECT id FROM outdeck.outbox'))[0].id]);
  await call(router.queues.set, { outbox: 'default', queue: 'steps', ordered: true }, copy.as());
  await copy.enqueueMany('steps', 2, { keys: 1 });
  await copy.drain();
  await t.sql('INSERT INTO outdeck.redis_binding SELECT * FROM json_populate_record(NULL::outdeck.redis_binding, $1)', [
    (await copy.sql('TABLE outdeck.redis_binding'))[0],
  ]);
  const consumer = t.consume('steps', null);
  const first = await consumer.getNextJob('a', { block: false });
  await first.moveToFailed(new UnrecoverableError(`Duplicate of ${ADA}`), 'a', false);

  const { unreached } = await t.erase(QUERY);
  expect(await consumer.getNextJob('a', { block: false })).toBeUndefined();
  expect(counts(unreached)).toMatchObject({ 'other-jobs': 1 });
  await sweepOnce(copy.outbox);
  expect(await copy.places()).toEqual({ consumer: 1, blocked: 1 });
});

test('it clears the alerts in a separate home database, and each stays the alert that it was', async () => {
  const home = await actionRig();
  const t = await eraseRig({ OUTDECK_HOME_DATABASE_URL: home.env.DATABASE_URL });
  const ids = ['stuck:mugshop-mail', 'stuck:teashop-mail'];
  await home.sql(
    `INSERT INTO outdeck.alerts (outbox, finding_id, finding, first_seen_at, last_seen_at)
     SELECT 'billing', unnest($1::text[]), $2, now(), now()`,
    [[...ids, `stuck because no ${ADA}`, `stuck because no ${ADA.toUpperCase()}`], { detail: ADA }],
  );
  await home.sql(`INSERT INTO outdeck.alert_notices (channel, notice) VALUES ('a', $1), ('b', $1)`, [{ text: ADA }]);
  await home.sql('ANALYZE; DELETE FROM outdeck.alert_notices');

  expect(await t.erase(`tenant:mugshop,teashop ${QUERY}`)).toMatchObject({ status: 'done' });
  const redacted = expect.stringMatching(/^stuck because \[erased] [\da-f-]+$/);
  expect(
    await home.sql('SELECT finding_id AS id, finding FROM outdeck.alerts ORDER BY finding_id COLLATE "C"'),
  ).toEqual([redacted, redacted, ...ids].map((id) => ({ id, finding: { detail: '[erased]' } })));
  expect(await home.sql(`SELECT attname FROM pg_stats s WHERE s::text LIKE '%lovelace%'`)).toEqual([]);
  expect(await home.sql('TABLE outdeck.alert_notices')).toEqual([]);
});

test('while a separate home database is down, an erasure waits and later runs go on', async () => {
  const home = await Link.to(await testDatabase());
  onTestFinished(() => home.close());
  const t = await eraseRig({ OUTDECK_HOME_DATABASE_URL: home.url });
  await t.enqueue('mail', { email: ADA });
  await t.enqueue('other', {});
  const erasure = await t.act('erase', { q: QUERY, dryRun: true });
  const purge = await t.act('purge', { q: 'queue:other', reason: 'test', dryRun: true });
  home.sever();
  const read = ({ id }) => requireRun(t.outbox, id);
  await takeStep(t.outbox, await planStep(t.outbox, await read(erasure)), t.as().context.actor);
  while (!(await read(erasure)).note) await advanceRuns(t.outbox);
  await t.sql(`UPDATE outdeck.runs SET status = 'running', started_at = now() WHERE id = $1`, [purge.id]);

  await advanceRuns(t.outbox);
  expect(await read(purge)).toMatchObject({ status: 'done' });
  expect(await read(erasure)).toMatchObject({
    status: 'running',
    note: expect.stringContaining('Cannot use Postgres'),
  });
  home.restore();
  expect(await driveRun(t.outbox, erasure.id, 20_000)).toMatchObject({ status: 'done' });
});

test('runs forget a topic that holds a value, and a person with the value as a name is reported', async () => {
  const t = await eraseRig();
  await t.route('*', ['mail'], { maxBytes: 1 });
  await t.enqueue('lovelace.order', {}, { tenant: 'lovelace' });
  await t.drain();
  await t.route('*', ['mail'], { maxBytes: null });
  await t.act('retry', { q: 'queue:mail' });
  await t.drain();

  await t.erase('tenant:lovelace');
  expect(await t.traces()).toEqual([]);
  await t.sql(`INSERT INTO outdeck.people (id, email, name, role) VALUES ('1', 'a@example.com', 'Lovelace', 'viewer')`);
  expect(counts((await t.erase('tenant:lovelace')).unreached)).toMatchObject({ names: 1 });
});

test.for([
  ['owns the tables', {}],
  ['may only read and write them', { statistics: 1 }],
])('a role that %s is told whether samples remain in the statistics', async ([, unreached]) => {
  const url = new URL(await testDatabase());
  const admin = await actionRig({ env: { DATABASE_URL: url.href } });
  url.username = `eraser_${url.pathname.slice(1)}`;
  await admin.sql(`
    CREATE ROLE ${url.username} LOGIN; GRANT USAGE ON SCHEMA outdeck TO ${url.username};
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA outdeck TO ${url.username};
    GRANT ALL ON ALL SEQUENCES IN SCHEMA outdeck TO ${url.username};
    GRANT ALL ON ALL FUNCTIONS IN SCHEMA outdeck TO ${url.username}`);
  if (!unreached.statistics) await admin.sql(`ALTER TABLE outdeck.messages OWNER TO ${url.username}`);
  const t = await eraseRig({ DATABASE_URL: url.href });
  for (const n of [1, 2]) await t.enqueue('mail', { n, email: ADA });
  await admin.sql('ANALYZE outdeck.messages');

  const receipt = await t.erase(QUERY);
  const samples = await admin.sql(`SELECT FROM pg_stats s WHERE s::text LIKE '%lovelace%'`);
  expect(samples).toHaveLength(unreached.statistics ?? 0);
  expect(counts(receipt.unreached)).toEqual({ ...unreached, elsewhere: 0 });
});

test('statistics are renewed for tables that have become empty', async () => {
  const t = await eraseRig();
  await t.act('erase', { q: QUERY, dryRun: true });
  // This passes every table off as one with old samples.
  await t.sql(`
    CREATE VIEW public.pg_stats AS SELECT schemaname, tablename FROM pg_tables`);
  for (const table of sampledTables)
    await t.outbox.db.transaction(async (tx) => {
      await tx.script('SET LOCAL search_path = public, pg_catalog');
      await renewStatistics(tx, table);
    });
  const renewed = await t.sql(`SELECT DISTINCT tablename FROM pg_catalog.pg_stats WHERE schemaname = 'outdeck'`);
  expect(renewed.map(({ tablename }) => tablename)).toEqual(
    expect.arrayContaining(sampledTables.filter((table) => table !== 'audit')),
  );
  expect(await t.places()).toEqual({});
});

test('a preview leaves captured rows alone, and its erasure says that another must follow', async () => {
  const t = await eraseRig();
  await t.sql('CREATE TABLE events (id serial PRIMARY KEY, topic text, payload jsonb)');
  await t.operate(router.attachments.cutOver, { table: 'events', choices: { from: 'now' }, oldRelayRunning: true });
  await t.sql(`INSERT INTO events VALUES (1, 'mail', $1), (2, 'mail', '{}')`, [{ email: ADA }]);

  const preview = await t.act('erase', { q: QUERY, dryRun: true });
  expect(await t.sql('SELECT FROM outdeck.captured')).toHaveLength(2);
  const receipt = await t.finish(await t.run('start', { id: preview.id }));
  for (const { unreached } of [preview, receipt]) expect(counts(unreached)).toMatchObject({ 'captured-rows': 1 });

  const again = await t.act('erase', { q: QUERY, dryRun: true });
  expect(again.summary).toBe('1 message will be erased.');
  expect(counts(again.unreached)).not.toHaveProperty('captured-rows');
});

test("a paused tenant's captured rows become messages, and its pause goes on holding them", async () => {
  const t = await eraseRig();
  await t.sql('CREATE TABLE events (id serial PRIMARY KEY, topic text, payload jsonb, tenant text)');
  await t.operate(router.attachments.cutOver, { table: 'events', choices: { from: 'now' }, oldRelayRunning: true });
  await t.operate(router.queues.pause, { queue: 'mail', tenant: ADA, reason: 'Leaving' });
  await t.sql(`INSERT INTO events VALUES (1, 'mail', '{}', $1)`, [ADA]);

  const preview = await t.act('erase', { q: `tenant:${ADA}`, dryRun: true });
  await t.finish(await t.run('start', { id: preview.id }));
  expect(await t.sql('SELECT tenant FROM outdeck.messages')).toEqual([{ tenant: ADA }]);
  expect(await t.drain()).toBe(0);
});

test('it needs an admin, stops for a hold, says what it could not reach, and finishes that when run again', async () => {
  const t = await eraseRig();
  await t.sql('CREATE TABLE events (id serial PRIMARY KEY, topic text, payload jsonb, sent_at timestamptz)');
  await t.operate(router.attachments.observe, { table: 'events' });
  for (const email of [ADA, ADA, ADA.toUpperCase()]) await t.enqueue('mail', { email }, { tenant: 'mugshop' });
  await t.drain();
  const consumer = t.consume('mail', null, { lockDuration: 600_000 });
  const running = await consumer.getNextJob('a', { block: false });
  await t.sql('ANALYZE');

  await expect(t.act('erase', { q: QUERY }, 'operator')).rejects.toThrow('admin role');
  await expect(t.act('erase', { q: ' ' })).rejects.toThrow('The query is empty');
  await t.operate(router.retention.hold, { reason: 'Lawsuit' });
  const { id, warnings } = await t.act('erase', { q: QUERY, dryRun: true });
  expect(warnings.join()).toContain('Nothing can be erased until the hold ends');
  for (const verb of ['start', 'cancel']) await expect(t.run(verb, { id }, 'operator')).rejects.toThrow('admin role');
  expect(JSON.stringify(await t.run('get', { id }, 'viewer'))).not.toMatch(TRACE);
  await expect(t.run('start', { id })).rejects.toThrow(/on hold \(Lawsuit\).*Nothing was erased/);
  await t.operate(router.retention.release);

  // With a rate, starting takes only the first step.
  await t.run('start', { id, ratePerSecond: 1_000 });
  await t.operate(router.retention.hold, { reason: 'Lawsuit' });
  expect(await t.finish({ id })).toMatchObject({
    status: 'paused',
    changed: 0,
    note: expect.stringContaining('Lawsuit'),
  });
  await t.operate(router.retention.release);
  await expect(t.run('resume', { id }, 'operator')).rejects.toThrow('admin role');
  // Only the last of its tries for the running job is left.
  await t.sql(`UPDATE outdeck.runs SET erasing = erasing || '{"tries": 7}' WHERE id = $1`, [id]);
  const { exitCode, stdout } = await t.cli('run', 'resume', id, '--json');
  const receipt = JSON.parse(stdout);
  expect(exitCode).toBe(1);
  expect(receipt).toMatchObject({ status: 'done', summary: '1 of 2 messages was erased.' });
  expect(receipt.unreached.map(({ message }) => message).slice(0, 3)).toEqual([
    expect.stringMatching(/running.*erase again: id:1$/),
    expect.stringMatching(/1 message that did not match.*id:3$/),
    expect.stringMatching(/Attached tables.*public.events/),
  ]);

  await running.moveToCompleted({ sentTo: ADA }, 'a', false);
  expect(await t.erase(`${QUERY},${ADA.toUpperCase()}`)).toMatchObject({ changed: 2, skipped: [] });
  expect(await t.traces()).toEqual([]);
  await t.expectRightCounts();
});

test.for(['a worker', 'the same command'])('%s finishes an erasure whose process was killed', async (finisher) => {
  const t = await eraseRig();
  await t.sql(
    `SELECT outdeck.enqueue('mail', json_build_object('n', n, 'email', CASE WHEN n % 4 > 0 THEN $1 END), job => json_build_object('name', CASE WHEN n % 4 > 0 THEN $1 ELSE 'other' END)::jsonb)
     FROM generate_series(1, 600) n`,
    [ADA],
  );
  await t.drain();
  // The process stops here, after it has deleted the jobs and before it can commit.
  await t.sql(`
    CREATE FUNCTION stop() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN SET LOCAL lock_timeout = 0; PERFORM pg_advisory_xact_lock(7); RETURN NULL; END $$;
    CREATE TRIGGER stop AFTER DELETE ON outdeck.messages EXECUTE FUNCTION stop()`);
  const holder = new pg.Client(t.env.DATABASE_URL).on('error', () => {});
  await holder.connect();
  await holder.query('SELECT pg_advisory_lock(7)');
  const jobsAreGone = () => expect.poll(() => t.redis.llen('bull:mail:wait')).toBe(150);
  if (finisher === 'a worker') {
    const command = t.cli('erase', '--query', QUERY, '--yes');
    await jobsAreGone();
    command.kill('SIGKILL');
    expect((await command).stderr).not.toMatch(TRACE);
  } else {
    // To Postgres, a lost connection is the same as a killed process, and it saves starting one.
    const erasing = t.act('erase', { q: QUERY }).catch(() => {});
    const cut = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()`;
    await jobsAreGone();
    await expect.poll(() => t.sql(cut)).toHaveLength(1);
    await erasing;
  }
  await holder.end();

  expect(await t.drain()).toBe(0);
  if (finisher === 'a worker') await expect.poll(() => advanceRuns(t.outbox)).toBeUndefined();
  else expect((await t.cli('erase', '--query', QUERY, '--yes')).stdout).toContain('450 messages were erased.');
  expect(await t.traces()).toEqual([]);
  expect(await t.numbers('mail')).toEqual(Array.from({ length: 150 }, (_, nth) => 4 * nth + 4));
  expect(await t.places()).toEqual({ sent: 150 });
  expect(
    await t.sql('SELECT FROM outdeck.incidents UNION ALL SELECT FROM outdeck.runs WHERE finished_at IS NULL'),
  ).toEqual([]);
});
