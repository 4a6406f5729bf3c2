import { expect, test } from 'vitest';
import { tendLanes } from '@/lib/operations/relay/upkeep';
import { linesRig } from './lines';

test('queue set changes only what it is given, and asks before it releases blocked messages', async () => {
  const t = await linesRig();
  const set = (change, role) => t.queues('set', { queue: 'ledger', ...change }, role);
  const stored = async () => (await t.sql('SELECT ordered, skips_failures, fair FROM outdeck.queues'))[0];
  await expect(set({})).rejects.toThrow('Say what to set');
  await expect(set({ onFailure: 'skip' })).rejects.toThrow('Make ledger ordered too');
  await expect(set({ fair: true }, 'viewer')).rejects.toThrow('operator');

  await set({ fair: true });
  expect(await stored()).toEqual({ ordered: null, skips_failures: false, fair: true });
  expect(await t.json('queue', 'set', 'ledger', '--ordered')).toMatchObject({ ordered: true, fair: true });
  await expect(
    set({ fair: false, seen: { ordered: false, onFailure: 'block', fair: true, finishWithinSeconds: 300 } }),
  ).rejects.toThrow('Meanwhile ledger became ordered');

  await t.hold('ledger', ['consumer', 'blocked', 'blocked'], { key: 'a' });
  await t.hold('ledger', ['failed', 'blocked'], { key: 'b' });
  const preview = await set({ onFailure: 'skip', dryRun: true });
  expect(preview.summary).toContain('will release 2 messages');
  await expect(set({ ordered: false })).rejects.toThrow('This releases 2 messages');
  expect(await stored()).toMatchObject({ ordered: true, skips_failures: false });
  expect(await t.json('queue', 'set', 'ledger', '--no-ordered', '--yes')).toMatchObject({ released: { count: 2 } });
  expect(await stored()).toEqual({ ordered: false, skips_failures: false, fair: true });
  expect(await t.sql(`SELECT FROM outdeck.audit WHERE action = 'queue.set'`)).toHaveLength(3);
});

test('a queue has five minutes to finish a job until it is given another time', async () => {
  const t = await linesRig();
  const set = (change) => t.queues('set', { queue: 'video', ...change });
  expect(await set({ fair: true })).toMatchObject({ finishWithinSeconds: 300 });
  await expect(set({ finishWithin: '0s' })).rejects.toThrow();
  expect(await t.json('queue', 'set', 'video', '--no-fair', '--finish-within', '1h 30m')).toMatchObject({
    changed: true,
  });
  expect((await t.queues('get', { queue: 'video' })).settings.finishWithinSeconds).toBe(5_400);
});

test("a tenant's pause is apart from its queue's, and ends by itself", async () => {
  const t = await linesRig();
  const [id] = await t.hold('mail', ['queued'], { tenant: 'big', line: 'tbig' });
  const big = { queue: 'mail', tenant: 'big' };
  const isPaused = async () => (await t.read('get', { id })).paused;
  await expect(t.queues('pause', { ...big, tenant: '' })).rejects.toThrow();
  expect((await t.queues('resume', { ...big, tenant: 'bgi' })).warning).toContain('no tenant "bgi"');

  expect(await t.queues('pause', { ...big, tenant: ' big ', reason: 'Flooding' })).toEqual({ ...big, until: null });
  expect(await isPaused()).toBe(true);
  expect((await t.queues('resume', { queue: 'mail' })).wasPaused).toBe(false);
  await expect(t.queues('pause', { ...big, for: '5m' })).rejects.toThrow('paused tenant big on mail (Flooding)');
  expect((await t.queues('resume', big)).wasPaused).toBe(true);
  expect(await isPaused()).toBe(false);

  await t.queues('pause', { ...big, for: '5m' });
  await t.sql('UPDATE outdeck.tenant_pauses SET paused_until = now()');
  expect([await isPaused(), (await t.queues('resume', big)).wasPaused]).toEqual([false, false]);

  await t.queues('pause', { ...big, tenant: 'timed', for: '5m' });
  await t.queues('pause', { ...big, tenant: 'untimed' });
  await tendLanes(t.outbox);
  const left = await t.sql('SELECT tenant FROM outdeck.tenant_pauses ORDER BY tenant');
  expect(left).toEqual([{ tenant: 'timed' }, { tenant: 'untimed' }]);
});
