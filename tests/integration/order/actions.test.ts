import { expect, test } from 'vitest';
import { driveRun } from '@/lib/operations/runs/drive';
import { queueWithLongLines } from '@/lib/store/actions/pacing';
import { counts } from '../actions/rig';
import { linesRig } from './lines';

test('an action on a failed job that holds its key previews and releases what is blocked behind it', async () => {
  const t = await linesRig();
  const chain = (key) => t.hold('ledger', ['consumer', 'blocked', 'blocked'], { key });
  for (const [verb, input, place] of [
    ['retry', {}, 'ready'],
    ['purge', { reason: 'Never valid' }, 'discarded'],
    ['redirect', { queue: 'elsewhere' }, 'ready'],
  ]) {
    const ids = await chain(verb);
    const preview = await t.act(verb, { ...input, ids: [ids[0]], dryRun: true });
    expect(counts(preview.effects)).toEqual({ released: 2 });
    expect(counts((await t.act(verb, { ...input, ids: [ids[0]] })).effects)).toEqual({ released: 2 });
    expect(await t.placesOf(ids)).toEqual([place, 'ready', 'ready']);
  }

  const ids = await chain('edit');
  expect(counts((await t.act('retry', { ids: [ids[1]] })).skipped)).toEqual({ 'behind-failed': 1 });
  const edit = { id: ids[0], payload: '{}' };
  const { released, delivery } = await t.act('edit', { ...edit, dryRun: true });
  expect([released, (await t.act('edit', { ...edit, delivery })).released]).toEqual([2, 2]);
  expect(await t.placesOf(ids)).toEqual(['ready', 'ready', 'ready']);

  // A failure that holds nothing frees nothing, and keeps nobody waiting.
  const [loose] = await t.hold('ledger', ['consumer'], { key: 'loose', keepsKey: false });
  const later = await t.hold('ledger', ['failed', 'blocked'], { key: 'loose' });
  expect((await t.act('retry', { ids: [loose], dryRun: true })).effects).toEqual([]);
  expect(counts((await t.act('retry', { ids: [later[0]] })).effects)).toEqual({ released: 1 });

  const waiting = await chain('no-redis');
  await t.redisServer.stop('SIGKILL');
  await t.act('retry', { ids: [waiting[0]] });
  expect(await t.placesOf(waiting)).toEqual(['consumer', 'blocked', 'blocked']);
});

test('a message in line is pending however long it waits, and actions treat it as a due one', async () => {
  const t = await linesRig();
  const ids = await t.hold('mail', Array(4).fill('queued'), { tenant: 'big', line: 'tbig', age: '1 day' });
  await t.queues('pause', { queue: 'mail' });
  await t.sql(`UPDATE outdeck.queues SET paused_until = now() - interval '1 hour'`);
  const listed = async (q) => (await t.read('list', { q })).items;
  const inLine = expect.objectContaining({ state: 'pending', waiting: 'turn', paused: false });
  expect(await listed('waiting:turn')).toEqual(Array(4).fill(inLine));
  expect(await listed('state:stuck')).toEqual([]);
  expect((await t.queues('list')).items).toMatchObject([{ pending: 4, stuck: 0, lagSeconds: 0 }]);

  expect(counts((await t.act('retry', { ids: [ids[0]] })).skipped)).toEqual({ 'already-due': 1 });
  await t.act('edit', { id: ids[1], payload: '{}', delivery: (await t.read('get', { id: ids[1] })).delivery });
  await t.act('purge', { ids: [ids[2]], reason: 'Not wanted' });
  await t.act('redirect', { ids: [ids[3]], queue: 'elsewhere' });
  expect(await t.placesOf(ids)).toEqual(['queued', 'queued', 'discarded', 'ready']);

  const preview = await t.act('purge', { ids: [ids[0]], reason: 'Not wanted', dryRun: true });
  await t.sql(`UPDATE outdeck.held SET hold = 'consumer' WHERE id = $1`, [ids[0]]);
  expect(counts((await t.run('start', { id: preview.id })).skipped)).toEqual({ changed: 1 });
});

test('a replay waits for long lines, but not for those of a paused tenant, and a retry never does', async () => {
  const t = await linesRig();
  await t.enqueue('mail');
  await t.drain();
  await t.sql(`
    INSERT INTO outdeck.workers (id, host, pid, version) VALUES (gen_random_uuid(), 'here', 1, '0');
    UPDATE outdeck.lanes SET last_sent_at = now() + interval '1 hour';
    INSERT INTO outdeck.held (id, hold, queue, position, line) SELECT n, 'queued', 'mail', n, 'tbig' FROM generate_series(10, 10010) n`);
  expect(await queueWithLongLines(t.outbox.db, ['mail'])).toBe('mail');

  await t.sql(`SELECT setval('outdeck.messages_id_seq', 20000)`);
  await t.hold('mail', ['failed', 'blocked'], { key: 'a' });
  const { id } = await t.act('retry', { q: 'state:stuck', ratePerSecond: 4 });
  expect(await driveRun(t.outbox, id, 20_000)).toMatchObject({ status: 'done', changed: 2 });

  await t.queues('pause', { queue: 'mail', tenant: 'big' });
  expect(await queueWithLongLines(t.outbox.db, ['mail'])).toBeUndefined();
});
