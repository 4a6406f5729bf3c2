import { call } from '@orpc/server';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { estimate, formatEstimate, totalOf } from '@/lib/domain/counts';
import { health } from '@/lib/operations/health';
import { readQueueFigures } from '@/lib/operations/health/figures';
import { searchWorld } from './world';

/** Messages 1 to `count`. Each column is an SQL expression of `n`. */
async function fill(w, count, { topic = "'orders'", tenant = 'NULL', sku = "'mug'", place, until = 'NULL', error }) {
  await w.sql(`
    CREATE TABLE truth AS SELECT n, ${topic} AS topic, (${tenant})::text AS tenant, ${sku} AS sku, ${place} AS place,
      ${until}::timestamptz AS until, ${error ?? 'NULL'}::text AS error FROM generate_series(1, ${count}) n;
    INSERT INTO outdeck.messages (id, event_id, size, topic, queue, tenant, payload)
    SELECT n, lpad(to_hex(n), 32, '0')::uuid, 16, topic, 'orders', tenant, '{"sku":"' || sku || '"}' FROM truth;
    INSERT INTO outdeck.sent (id, sent_at, batch, queue, position) SELECT n, now(), 1, 'orders', n FROM truth WHERE place = 'sent';
    INSERT INTO outdeck.held (id, until, hold, queue, position, error, error_group)
    SELECT n, until, place::outdeck.hold, 'orders', n, error, error FROM truth WHERE place <> 'sent'`);
}

const trueCount = async (w, where) => (await w.sql(`SELECT count(*)::int FROM truth WHERE ${where}`))[0].count;

function expectTrue({ count, exact, atLeast }, truth, what) {
  if (exact) expect(count, what).toBe(truth);
  else if (atLeast) expect(count, what).toBeLessThanOrEqual(truth);
  else expect(Math.abs(count / truth - 1), `${what}: ${count} for ${truth}`).toBeLessThanOrEqual(0.1);
}

test('among 60,000 messages in bursts, each count is exact, within a tenth, or a lower bound', async () => {
  const w = await searchWorld();
  await fill(w, 60_000, {
    topic: `CASE WHEN n BETWEEN 7000 AND 7004 THEN 'rare' WHEN n % 9000 < 3000 THEN 'mail' ELSE 'orders' END`,
    tenant: `'shop-' || (abs(hashint4(n)) % 12)`,
    sku: `CASE WHEN n % 7500 < 838 THEN 'teapot' ELSE 'mug' END`,
    place: `CASE WHEN n BETWEEN 5000 AND 31000 THEN 'consumer' ELSE 'sent' END`,
    error: `CASE WHEN n BETWEEN 5000 AND 15500 THEN 'No stock' WHEN n BETWEEN 15501 AND 31000 THEN 'Timed out' END`,
  });
  expect(await w.read('count', { q: 'payload.sku:teapot' })).toEqual({
    count: await trueCount(w, `sku = 'teapot'`),
    exact: true,
  });
  for (const [q, where] of [
    ['', 'true'],
    ['topic:mail', `topic = 'mail'`],
    ['state:stuck topic:orders', `place = 'consumer' AND topic = 'orders'`],
  ]) {
    const facets = await w.read('facets', { q });
    expectTrue(facets.total, await trueCount(w, where), q);
    expect(facets.total.atLeast, q).toBeUndefined();
    for (const { value, ...count } of facets.tenant)
      expectTrue(count, await trueCount(w, `${where} AND tenant = '${value}'`), `${q} ${value}`);
  }

  const { state } = await w.read('facets', { q: 'topic:mail -state:sent group:"No stock"' });
  for (const { value, ...tab } of state) expect(tab).toEqual(await w.read('count', { q: `topic:mail state:${value}` }));
  for (const q of ['', 'state:stuck topic:rare'])
    expect((await w.read('facets', { q })).topic).toContainEqual({ value: 'rare', count: 5, exact: true });
  expect((await w.read('groups')).groups).toMatchObject([
    { error: 'Timed out', count: 15_500, exact: true },
    { error: 'No stock', count: 10_501, exact: true },
  ]);
});

test('status and search count overdue scheduled messages alike, however many there are', async () => {
  const w = await searchWorld();
  await fill(w, 50_000, { place: `'scheduled'`, until: `(now() - interval '1 h')` });
  async function counts() {
    const [{ pending, stuck, backlog }] = (await readQueueFigures(w.outbox.db)).queues;
    expect((await w.read('count', { q: 'state:pending' })).count).toBe(pending);
    expect((await w.read('count', { q: 'cause:overdue' })).count).toBe(stuck);
    return { pending, stuck, backlog };
  }
  expect(await counts()).toEqual({ pending: 0, stuck: 50_000, backlog: 50_000 });
  expect(await call(health.status, { outbox: 'default' }, w.as())).toMatchObject({ pending: 0, stuck: 50_000 });

  const schedule = (from, to, until) =>
    w.sql(`INSERT INTO outdeck.held (id, until, hold, queue, position)
           SELECT n, now() + interval '${until}', 'scheduled', 'orders', n FROM generate_series(${from}, ${to}) n`);
  await schedule(50_001, 120_000, '1 d');
  expect(await counts()).toEqual({ pending: 70_000, stuck: 50_000, backlog: 50_000 });
  await schedule(120_001, 135_000, '-1 d');
  const { pending, stuck } = await counts();
  expect(pending + stuck).toBe(135_000);
  expectTrue({ count: stuck, exact: false }, 65_000, 'overdue');
});

test('a few overdue messages are counted exactly in front of a long backlog', async () => {
  const w = await searchWorld();
  await w.sql(`INSERT INTO outdeck.ready (id, due_at, queue, position)
               SELECT n, now() - (n <= 5)::int * interval '1 d', 'orders', n FROM generate_series(1, 20000) n`);
  expect((await w.read('count', { q: 'cause:overdue' })).count).toBe(5);
});

test('a sample of bursts of any length gives a close estimate or a true lower bound', () => {
  const [strides, stride] = [512, 2_000];
  const shapes = fc.record({
    period: fc.integer({ min: 2, max: 300_000 }),
    percent: fc.integer({ min: 1, max: 100 }),
    width: fc.constantFrom(2, 16),
    seed: fc.nat(),
  });
  let estimates = 0;
  for (const { period, percent, width, seed } of fc.sample(fc.noBias(shapes), { seed: 1, numRuns: 300 })) {
    const burst = Math.ceil((period * percent) / 100);
    const below = (id) => Math.floor(id / period) * burst + Math.min(id % period, burst);
    const offsets = fc.sample(fc.noBias(fc.nat(stride - width)), { seed, numRuns: strides });
    const hits = offsets.map((offset, n) => below(n * stride + offset + width) - below(n * stride + offset));
    const { shown } = estimate({ counted: 0, hits, width, stride });
    expectTrue(shown, below(strides * stride), `bursts of ${burst} in ${period}`);
    if (!shown.atLeast) estimates += 1;
  }
  expect(estimates).toBeGreaterThan(200);
});

test('a lower bound stays one when it is added up or shortened', () => {
  const total = totalOf([
    { count: 11_000, exact: false },
    { count: 2_999, exact: false, atLeast: true },
  ]);
  expect(formatEstimate(total)).toBe('12K+');
});
