import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { formatTerm } from '@/lib/domain/query/format';
import { messageActions } from '@/lib/operations/messages/actions';
import { searchWorld, times } from './world';

const preview = (w, q, role) => call(messageActions.purge, { outbox: 'default', q, dryRun: true }, w.as(role));

test('* means every message to a list as it does to an action', async () => {
  const w = await searchWorld();
  await w.put([{ key: 'a' }, {}, {}]);
  for (const q of ['*', '* topic:orders'])
    expect([(await w.idsOf(q)).length, (await preview(w, q)).matched]).toEqual([3, 3]);
  expect(await w.idsOf('key:*')).toEqual([1]);
  await expect(preview(w, '-*')).rejects.toMatchObject({ code: 'BAD_QUERY' });
  await expect(preview(w, 'AND')).rejects.toThrow('The query is empty');
});

test('a list in brackets or with bars, which would spare nothing, is refused or warned of', async () => {
  const w = await searchWorld();
  await w.put([{ key: '93' }, { key: '(93' }]);
  for (const q of ['-key:(93,94)', '-(key:93)']) await expect(preview(w, q)).rejects.toThrow('no brackets');
  expect((await preview(w, '-key:93|94')).warnings).toEqual([expect.stringContaining('write a,b')]);
  expect(await w.idsOf(formatTerm('key', '(93'))).toEqual([2]);
});

test('error: ignores case beyond ASCII', async () => {
  const w = await searchWorld();
  await w.put([
    { place: 'failed', error: 'Échec de connexion' },
    { place: 'failed', error: 'Other' },
  ]);
  expect([await w.idsOf('error:échec'), await w.idsOf('-error:échec')]).toEqual([[1], [2]]);
});

test.each([
  ['has a masked value that is a word of the error', { card: 'credit' }],
  ['is too large to scrub', { padding: 'x'.repeat(300_000) }],
])("a group's query selects all of it where its oldest message %s", async (_how, oldest) => {
  const w = await searchWorld({ OUTDECK_MASK: 'card' });
  await w.put(
    times(5, (n) => ({
      place: 'consumer',
      error: 'Credit check timed out',
      payload: JSON.stringify(n ? { card: 'debit' } : oldest),
    })),
  );
  const [group] = (await w.read('groups', {}, 'operator')).groups;
  expect([group.count, (await preview(w, group.query, 'operator')).matched]).toEqual([5, 5]);
});

test('a masked value stays hidden in a URL, and in a document that is kept as a string', async () => {
  const w = await searchWorld({ OUTDECK_MASK: 'who' });
  const failed = (who, url) => ({
    place: 'consumer',
    payload: JSON.stringify({ who }),
    error: `GET ${url(who)} failed`,
  });
  await w.put([
    failed('a.secret@example.com', (who) => `/users?q=${encodeURIComponent(who)}`),
    failed('Top Secret', (who) => `/users?${new URLSearchParams({ who })}`),
    failed("It's a secret", (who) => new URL(`https://example.com/?q=${who}`)),
    { payload: JSON.stringify('{"who":"secret","total":NaN}') },
  ]);
  const reads = [
    ['groups', {}],
    ['list', {}],
    ['suggest', { q: 'group:' }],
    ['get', { id: '4' }],
  ];
  const seenBy = async (role) => JSON.stringify(await Promise.all(reads.map((read) => w.read(...read, role))));
  expect(await seenBy('admin')).toMatch(/secret/i);
  expect(await seenBy('viewer')).not.toMatch(/secret/i);
});

test('an order number finds its key with or without #, and a message found by its id is pointed out', async () => {
  const w = await searchWorld();
  await w.put([{ key: '2' }, { key: '7' }, { key: '3' }]);
  for (const q of ['2', '#2']) {
    expect(await w.idsOf(q)).toEqual([1, 2]);
    expect((await w.read('list', { q })).hints).toEqual([expect.stringContaining('key:2 or id:2')]);
  }
  expect((await preview(w, '2')).warnings).toContainEqual(expect.stringContaining('key:2 or id:2'));
  expect((await w.read('list', { q: '3' })).hints).toBeUndefined();
});

test('words that match nothing are offered the terms that find them', async () => {
  const w = await searchWorld();
  await w.put([
    { topic: 'order-placed', payload: '{"email":"ann@example.com","to":"450 Serra Mall, Stanford"}' },
    { place: 'failed', tenant: 'mugshop', error: 'No stock left' },
  ]);
  for (const [q, alternatives] of Object.entries({
    'order-placed': ['topic:order-placed'],
    'order-*': ['topic:order-*'],
    'ann@example.com': ['payload:*ann@example.com*'],
    'state:sent 450 Serra Mall': ['state:sent payload:*"450 Serra Mall"*'],
    mugshop: ['tenant:mugshop'],
    'no stock': ['error:"no stock"'],
    nowhere: [],
  }))
    expect(await w.read('list', { q }), q).toMatchObject({ items: [], alternatives });
});

test('messages due in year 1 and in year 9999 are listed, shown, exported and purged', async () => {
  const w = await searchWorld();
  const [first, last] = ['0001-01-02T00:00:00.000Z', '9999-12-30T23:59:59.999Z'];
  for (const time of [first, '9999-12-30T23:59:59.999999Z'])
    await w.sql(`SELECT outdeck.enqueue('orders', '{}'::text, send_at => $1)`, [time]);
  await w.sql('UPDATE outdeck.ready SET due_at = $1', [first]);
  expect((await w.read('list')).items).toMatchObject([{ dueAt: last }, { dueAt: first, cause: 'overdue' }]);
  expect(await w.read('get', { id: '2' })).toMatchObject({ dueAt: last });
  expect((await w.read('groups')).groups).toMatchObject([{ firstSeen: first }]);
  expect(await w.exported()).toContain(first);
  expect(await w.idsOf('after:0001-01-01 before:9999-12-31T23:59-05:00')).toEqual([1, 2]);
  await call(messageActions.purge, { outbox: 'default', ids: ['1', '2'], reason: 'Wrong year' }, w.as());
  expect(await w.idsOf('state:discarded')).toEqual([1, 2]);
});
