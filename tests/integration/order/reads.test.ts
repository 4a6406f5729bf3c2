import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { audit } from '@/lib/operations/audit';
import { health } from '@/lib/operations/health';
import { fleetMetrics } from '@/lib/operations/health/metrics';
import { linesRig } from './lines';

async function findingsOf(t) {
  const { findings } = await call(health.status, { outbox: 'default' }, t.as('viewer'));
  return Object.fromEntries(findings.map((finding) => [finding.code, finding]));
}

async function gauge(t, name) {
  const { values } = await (await fleetMetrics(t.fleet)).getSingleMetric(`outdeck_${name}`).get();
  return values[0]?.value;
}

test('keys that failed messages hold are listed, longest first, with one finding for their cause', async () => {
  const t = await linesRig();
  const [head, follower] = await t.hold('ledger', ['consumer', 'blocked', 'blocked'], { key: 'b', age: '1 h' });
  await t.hold('ledger', ['consumer'], { key: 'loose', keepsKey: false });
  const [inLine] = await t.hold('ledger', ['queued'], { key: 'b', line: 'kb' });
  expect(await t.read('get', { id: follower })).toMatchObject({ blockedBy: head, waitsFor: null });
  expect(await t.read('get', { id: inLine })).toMatchObject({ blockedBy: head, waitsFor: 'key' });
  const findings = await findingsOf(t);
  expect(findings['consumers-failing'].evidence.join()).toContain('2 later messages blocked');
  expect(findings['key-blocked']).toBeUndefined();

  await t.hold('ledger', ['failed'], { key: 'a' });
  expect((await findingsOf(t))['key-blocked'].next.command).toContain('cause:failed,consumer');
  const { keys } = await t.json('queue', 'show', 'ledger');
  expect(keys).toMatchObject({
    complete: true,
    items: [
      { key: 'b', hold: 'failed', waiting: { count: 3, exact: true }, message: { id: head } },
      { key: 'a', waiting: { count: 0 } },
    ],
  });
  await expect(t.queues('get', { queue: 'legder' })).rejects.toThrow('Did you mean ledger?');
});

test("tenants are listed by backlog, and a paused tenant's wait is told apart", async () => {
  const t = await linesRig();
  const line = (tenant, count, age) => t.hold('mail', Array(count).fill('queued'), { tenant, line: `t${tenant}`, age });
  const [[big], [small]] = [await line('big', 30, '1 h'), await line('small', 2, '1 min')];
  await t.enqueue('mail', {}, { tenant: 'small' });
  await t.enqueue('mail', {}, { tenant: 'later', sendAt: '2999-01-01' });
  expect(await t.queues('get', { queue: 'mail' })).toMatchObject({ pending: 34, inLine: 32 });
  expect(await gauge(t, 'line_wait_seconds')).toBeGreaterThanOrEqual(3_600);

  for (const tenant of ['big', 'idle']) await t.queues('pause', { queue: 'mail', tenant, reason: 'Flooding' });
  const { items, complete } = await t.queues('tenants', { queue: 'mail' });
  expect(
    items.map((own) => [own.tenant, own.backlog.count, Math.floor(own.lagSeconds / 60), own.pause?.reason]),
  ).toEqual([
    ['big', 30, 60, 'Flooding'],
    ['small', 3, 1, undefined],
    ['idle', 0, 0, 'Flooding'],
  ]);
  expect(complete).toBe(true);
  expect(await gauge(t, 'line_wait_seconds')).toBeLessThan(3_600);
  expect(await gauge(t, 'tenants_paused')).toBe(2);
  expect((await findingsOf(t))['tenant-paused'].message).toBe(
    'Tenant big was paused on mail by admin@example.com: Flooding',
  );
  expect((await t.read('get', { id: big })).waitsFor).toBe('tenant');
  expect((await t.read('get', { id: small })).waitsFor).toBe('turn');
});

test('keys and tenants that repeat a masked value stay hidden', async () => {
  const t = await linesRig({ env: { OUTDECK_MASK: 'email' } });
  const secret = 'ana@example.org';
  await t.hold('mail', ['failed', 'queued'], { key: secret, tenant: secret, line: `t${secret}` });
  await t.sql('UPDATE outdeck.messages SET payload = $1', [JSON.stringify({ email: secret })]);
  await t.queues('pause', { queue: 'mail', tenant: secret });
  for (const verb of ['keys', 'tenants']) {
    expect(JSON.stringify(await t.queues(verb, { queue: 'mail' }, 'admin'))).toContain(secret);
    const shown = await t.queues(verb, { queue: 'mail' }, 'viewer');
    expect(shown.items).toHaveLength(1);
    expect(JSON.stringify(shown)).not.toContain(secret);
  }
  expect(JSON.stringify(await findingsOf(t))).not.toContain(secret);
  const logFor = async (role) => JSON.stringify(await call(audit.list, { outbox: 'default' }, t.as(role)));
  expect(await logFor('admin')).toContain(secret);
  expect(await logFor('viewer')).not.toContain(secret);
});

test('masked keys and tenants do not crowd the others out of the suggestions', async () => {
  const t = await linesRig({ env: { OUTDECK_MASK: 'email' } });
  await t.sql(`SELECT outdeck.enqueue('mail', json_build_object('email', name), name, name)
               FROM generate_series(1, 40) n, concat('ana', n, '@example.org') name`);
  await t.enqueue('mail', {}, { key: 'anvils', tenant: 'anvils' });
  for (const q of ['key:an', 'tenant:an'])
    expect((await t.read('suggest', { q }, 'viewer')).items.map(({ label }) => label)).toEqual(['anvils']);
});

test('a masked tenant cannot be guessed through a pause or a resume', async () => {
  const t = await linesRig({ env: { OUTDECK_MASK: 'email' } });
  const [paused, running, spaced] = ['ana@example.org', 'bob@example.org', ' cy@example.org'];
  for (const email of [paused, running, spaced]) await t.enqueue('mail', { email }, { tenant: email });
  await t.queues('pause', { queue: 'mail', tenant: paused });
  const answer = (verb, tenant, input) =>
    t
      .queues(verb, { queue: 'mail', tenant, ...input }, 'operator')
      .catch(({ code, message }) => `${code} ${message.replace(tenant.trim(), '')}`);

  for (const [verb, input] of [
    ['pause', { seen: null }],
    ['pause', { for: '5m' }],
    ['pause'],
    ['resume', { seen: null }],
    ['resume'],
  ]) {
    const toWrongGuess = await answer(verb, 'eve@example.org', input);
    expect(toWrongGuess).toContain('or it is masked');
    for (const tenant of [paused, running, spaced]) expect(await answer(verb, tenant, input)).toBe(toWrongGuess);
  }
  expect(await t.sql('SELECT tenant, paused_by FROM outdeck.tenant_pauses')).toEqual([
    { tenant: paused, paused_by: 'admin@example.com' },
  ]);
});

test('a paused tenant whose messages are gone is masked, except for whoever paused it', async () => {
  const t = await linesRig({ env: { OUTDECK_MASK: 'email' } });
  const secret = 'ana@example.org';
  await t.enqueue('mail', { email: secret }, { tenant: secret });
  await t.enqueue('mail', {}, { tenant: 'mugshop' });
  await t.queues('pause', { queue: 'mail', tenant: secret }, 'admin');
  await t.queues('pause', { queue: 'mail', tenant: ' mugshop ' }, 'operator');
  await t.sql('DELETE FROM outdeck.ready; DELETE FROM outdeck.messages');
  const namesFor = async (role) =>
    (await t.queues('tenants', { queue: 'mail' }, role)).items.map(({ tenant }) => tenant);
  expect(await namesFor('admin')).toEqual([secret, 'mugshop']);
  expect(await namesFor('operator')).toEqual(['[masked]', 'mugshop']);
  expect(await namesFor('viewer')).toEqual(['[masked]', '[masked]']);
  const resume = (tenant) => t.queues('resume', { queue: 'mail', tenant }, 'operator');
  await expect(resume(secret)).rejects.toThrow('or it is masked');
  expect((await resume('mugshop')).wasPaused).toBe(true);
});

test('a job that hangs or backs off is shown as holding its key, and a long hold is a finding', async () => {
  const t = await linesRig();
  await t.route('ledger', ['ledger'], { options: { attempts: 2, backoff: { type: 'fixed', delay: 3_600_000 } } });
  await t.queues('set', { queue: 'ledger', ordered: true });
  for (const key of ['hangs', 'fails']) for (const n of [0, 1, 2]) await t.enqueue('ledger', { key, n }, { key });
  await t.drain();
  const heldKeys = async () => (await t.queues('keys', { queue: 'ledger' })).items;
  expect(await heldKeys()).toEqual([]);

  // Each key's first job completes while no worker tidies its line, and its second is the one that holds it.
  const work = ({ data }) =>
    data.n === 0 ? Promise.resolve() : data.key === 'hangs' ? new Promise(() => {}) : Promise.reject(new Error('Busy'));
  t.consume('ledger', work, { concurrency: 5 });
  const queue = t.queue('ledger');
  await expect
    .poll(() => queue.getJobCounts('completed', 'active', 'delayed'))
    .toEqual({ completed: 2, active: 1, delayed: 1 });
  expect((await findingsOf(t))['key-held']).toBeUndefined();
  const [running] = await queue.getActive();
  await t.redis.hset(queue.toKey(running.id), 'processedOn', Date.now() - 600_000);

  await expect.poll(heldKeys).toMatchObject([
    { key: 'hangs', hold: 'running', waiting: { count: 1 }, message: { id: '2' } },
    { key: 'fails', hold: 'delayed', waiting: { count: 1 }, message: { id: '5' } },
  ]);
  expect(await t.read('get', { id: '3' })).toMatchObject({ state: 'sent', waitsFor: 'key', blockedBy: '2' });
  expect((await t.queues('get', { queue: 'ledger' })).jobs.waitingChildren).toBe(2);
  expect((await findingsOf(t))['key-held'].evidence[0]).toBe('Key hangs is held by message 2, whose job is running');
  expect(await gauge(t, 'key_held_seconds')).toBeGreaterThan(599);

  await (await queue.getDelayed())[0].remove();
  await expect.poll(heldKeys).toMatchObject([{ key: 'hangs' }, { key: 'fails', hold: 'unreleased' }]);
  await t.redisServer.stop('SIGKILL');
  await expect
    .poll(() => t.queues('keys', { queue: 'ledger' }))
    .toMatchObject({ complete: false, redisError: expect.any(String) });
});
