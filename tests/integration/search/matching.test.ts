import fc from 'fast-check';
import sql from 'sql-template-tag';
import { expect, test } from 'vitest';
import { parseQuery } from '@/lib/domain/query/parse';
import { matchingIds } from '@/lib/store/search/matches';
import { searchWorld, times } from './world';

const RUNS = Number(process.env.OUTDECK_TEST_SEARCH_RUNS ?? 40);
const places = ['ready', 'sent', 'scheduled', 'retrying', 'failed', 'blocked', 'consumer', 'discarded'];

const messages = fc
  .sample(
    fc.record({
      topic: fc.constantFrom('order-paid', 'order-sent', 'mail', 'a_b'),
      queue: fc.constantFrom('a', 'b', 'paused'),
      key: fc.option(fc.noBias(fc.integer({ min: 1, max: 2000 })).map((n) => `k${n}`)),
      tenant: fc.constantFrom(null, 'mugshop', 'tea shop'),
      place: fc.constantFrom(...places),
      dueAgo: fc.constantFrom(-3600, 3600),
      n: fc.nat(9),
    }),
    { seed: 1, numRuns: 600 },
  )
  .map((message, index) => {
    const waits = ['ready', 'scheduled', 'retrying'].includes(message.place);
    const overdue = waits && message.dueAgo > 0 && message.queue !== 'paused';
    const cause = overdue ? 'overdue' : ['failed', 'blocked', 'consumer'].find((hold) => hold === message.place);
    const failed = ['failed', 'consumer', 'retrying'].includes(message.place);
    return {
      ...message,
      id: index + 1,
      createdAgo: (600 - index) * 3600 - 1800,
      payload: `{"n":${message.n}}`,
      error: failed ? (message.n % 2 ? `Timed out after ${index} ms` : 'No stock') : undefined,
      cause,
      state: cause ? 'stuck' : waits ? 'pending' : message.place,
    };
  });

/** Each term beside what it means. */
const meanings = {
  'state:pending': (m) => m.state === 'pending',
  'state:stuck': (m) => m.state === 'stuck',
  'state:sent,discarded': (m) => m.state === 'sent' || m.state === 'discarded',
  'cause:overdue': (m) => m.cause === 'overdue',
  'cause:failed,blocked': (m) => m.cause === 'failed' || m.cause === 'blocked',
  'waiting:scheduled': (m) => m.state === 'pending' && m.place === 'scheduled',
  'topic:order-*': (m) => m.topic.startsWith('order-'),
  'topic:*_*': (m) => m.topic.includes('_'),
  'queue:a,paused': (m) => m.queue !== 'b',
  'queue:b': (m) => m.queue === 'b',
  'key:k1*': (m) => !!m.key?.startsWith('k1'),
  'key:k*7': (m) => !!m.key?.endsWith('7'),
  'key:""': (m) => m.key === null,
  'tenant:"tea shop"': (m) => m.tenant === 'tea shop',
  'after:200h': (m) => m.createdAgo < 200 * 3600,
  'before:4d': (m) => m.createdAgo > 96 * 3600,
  'payload.n:3,4': (m) => m.n === 3 || m.n === 4,
  'error:"TIMED out"': (m) => !!m.error?.startsWith('Timed'),
  'group:"No stock"': (m) => m.error === 'No stock',
  [`5,77,${messages.find((m) => m.key).key}`]: (m) =>
    m.id === 5 || m.id === 77 || m.key === messages.find((n) => n.key).key,
};

test('lists, counts, facets, groups and selections agree with what any query means', async () => {
  const { put, idsOf, read, sql: run, outbox } = await searchWorld();
  await put(messages);
  await run(`INSERT INTO outdeck.queues (name, paused_until) VALUES ('paused', 'infinity')`);
  const terms = fc.array(fc.tuple(fc.constantFrom(...Object.keys(meanings)), fc.constantFrom('', '', '-')), {
    maxLength: 3,
  });
  const paging = fc.record({
    limit: fc.constantFrom(40, 1000),
    scan: fc.constantFrom(70, 5000),
    order: fc.constantFrom('oldest', 'newest'),
  });

  await fc.assert(
    fc.asyncProperty(terms, paging, async (chosen, input) => {
      const q = chosen.map(([term, sign]) => sign + term).join(' ');
      const matches = messages.filter((m) => chosen.every(([term, sign]) => meanings[term](m) === (sign === '')));
      const ids = matches.map(({ id }) => id);
      if (input.order === 'newest') ids.reverse();
      expect(await idsOf(q, input)).toEqual(ids);
      expect(await read('count', { q })).toEqual({ count: ids.length, exact: true });
      expect((await read('facets', { q })).total).toEqual({ count: ids.length, exact: true });

      const { groups } = await read('groups', { q });
      expect(groups.reduce((sum, { count }) => sum + count, 0)).toBe(matches.filter((m) => m.cause).length);
      for (const group of groups.slice(0, 1)) expect(await idsOf(group.query)).toHaveLength(group.count);

      const selected = [];
      await outbox.db.transaction(async (tx) => {
        for await (const chunk of matchingIds(tx, parseQuery(q), { masks: [], order: input.order, chunkSize: 100 })) {
          selected.push(...chunk.map(Number));
          expect(await tx.query(sql`SHOW enable_sort`)).toEqual([{ enable_sort: 'on' }]);
        }
      });
      expect(selected).toEqual(ids);
    }),
    { seed: 1, numRuns: RUNS, examples: [[[], { limit: 40, scan: 70, order: 'newest' }]] },
  );

  const facets = await read('facets', { q: 'state:stuck topic:mail' });
  const countOf = (facet, value) => facets[facet].find((entry) => entry.value === value).count;
  expect(countOf('state', 'sent')).toBe(messages.filter((m) => m.topic === 'mail' && m.state === 'sent').length);
  expect(countOf('topic', 'a_b')).toBe(messages.filter((m) => m.topic === 'a_b' && m.state === 'stuck').length);
});

test('finds rare matches among many rows without looking at the others, whatever the statistics say', async () => {
  const { put, read, idsOf, sql: run } = await searchWorld();
  await put([
    { topic: 'rare', key: 'needle', tenant: 'small' },
    { place: 'failed', error: 'Rare' },
  ]);
  await run('ANALYZE');
  await put(times(1500, () => ({ place: 'ready', queue: 'late', dueAgo: 600, createdAgo: 600 })));
  await put(times(12_000, (n) => ({ place: 'ready', key: `k${n}`, payload: `{"n":${n}}` })));
  await run(`UPDATE outdeck.messages SET created_at = now() - interval '1 h' WHERE id <= 2`);

  for (const q of [
    'topic:ra*',
    'state:sent',
    'needle',
    'tenant:small queue:orders',
    'group:Rare',
    '-topic:orders',
    'before:30m',
  ]) {
    const page = await read('list', { q, scan: 10 });
    expect(page, q).toMatchObject({ nextCursor: null, searched: null });
    expect(page.items.length, q).toBeGreaterThan(0);
  }
  expect((await read('list', { q: 'cause:overdue', scan: 100 })).items).toHaveLength(50);
  expect(await idsOf('state:stuck')).toHaveLength(1501);

  const first = await read('list', { q: 'payload.n:7', scan: 1000 });
  expect(first.items).toEqual([]);
  expect(first.searched).toEqual({ messages: expect.any(Number), until: expect.any(String) });
  expect(first.searched.messages).toBeLessThan(5000);
  expect(await idsOf('payload.n:7', { order: 'newest', scan: 1000 })).toEqual([1510]);

  expect((await read('facets', { q: 'payload.n:7' })).state).toContainEqual({
    value: 'pending',
    count: 1,
    exact: true,
  });

  const estimate = await read('count', { q: 'key:k*' });
  expect(estimate.exact).toBe(false);
  expect(Math.abs(estimate.count - 12_000)).toBeLessThan(1800);
});

test('many stuck messages read as a few groups with true counts', async () => {
  const { put, read } = await searchWorld();
  await put(
    times(12_000, (n) => ({
      place: 'consumer',
      queue: 'mail',
      error: n % 10 ? `Order ${n} timed out` : `No user "u${n}"`,
    })),
  );
  await put([{ place: 'failed', key: 'k', error: 'Too big' }, ...times(3, () => ({ place: 'blocked', key: 'k' }))]);

  const { groups, complete } = await read('groups');
  expect(complete).toBe(true);
  expect(groups.map(({ cause, queue, error, count, exact }) => [cause, queue, error, count, exact])).toEqual([
    ['consumer', 'mail', 'Order <n> timed out', 10_800, true],
    ['consumer', 'mail', 'No user "…"', 1200, true],
    ['blocked', 'orders', null, 3, true],
    ['failed', 'orders', 'Too big', 1, true],
  ]);
  expect(await read('count', { q: groups[1].query })).toEqual({ count: 1200, exact: true });
  expect(await read('get', { id: groups[2].sample.id })).toMatchObject({ blockedBy: '12001' });
});

test('suggests fields, values and payload paths at the caret', async () => {
  const { put, read } = await searchWorld();
  await put([{ topic: 'order paid', payload: '{"order":{"id":9007199254740993}}' }, { topic: 'mail' }]);
  const completed = async (q, caret = undefined) => {
    const { start, end, items } = await read('suggest', { q, caret });
    return items.map(({ insert }) => q.slice(0, start) + insert + q.slice(end));
  };
  expect(await completed('-st')).toEqual(['-state:']);
  expect(await completed('state:sent,st key:1', 13)).toEqual(['state:sent,stuck key:1']);
  expect(await completed('topic:"order p')).toEqual(['topic:"order paid"']);
  expect(await completed('payload.')).toEqual(['payload.order.id:']);
  expect(await completed('payload.order.id:')).toEqual(['payload.order.id:9007199254740993']);
  expect(await completed('topic:mail payload.')).toEqual([]);
});
