import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { maskPayload, masksFor } from '@/lib/domain/payloads/mask';
import { maskQueryText } from '@/lib/domain/query/masking';
import { router } from '@/lib/operations/router';
import { searchWorld } from './world';

/** Every way of reading the messages, as one text. */
async function seenBy(w, role) {
  const { items } = await w.read('list', {}, role);
  const reads = [
    ...['', 'topic:orders'].flatMap((q) => [
      ['groups', { q }],
      ['facets', { q }],
    ]),
    ...['group:', 'key:', 'tenant:', 'payload.body:'].map((q) => ['suggest', { q }]),
    ...items.map(({ id }) => ['get', { id }]),
  ];
  const answers = [items, await w.exported({}, role), await w.exported({ format: 'csv' }, role)];
  for (const [name, input] of reads) answers.push(await w.read(name, input, role));
  for (const { id } of items) answers.push(await (await w.read('download', { id }, role)).body.text());
  return JSON.stringify(answers);
}

test('JSON inside a string is masked, and so are its values in errors', async () => {
  const w = await searchWorld({ OUTDECK_MASK: 'who, wrapped.name, sealed' });
  const text = JSON.stringify;
  const documents = [
    text({ who: 'Quillon' }),
    '{"who":"Quillon","total":NaN}',
    { body: text({ who: 'Quillon', total: 1 }) },
    { wrapped: text({ name: 'Quillon' }) },
    { sealed: text({ any: 'Quillon' }) },
    { deep: [{ body: text({ body: text([{ who: 'Quillon' }]) }) }] },
    { body: text(text({ who: 'Quillon' })) },
    { body: "{'who': 'Quillon'}" },
    { body: 'POST /users {"who":"Quillon"} 500' },
    { body: text({ who: `Quillon${'x'.repeat(200)}`, also: 1 }), who: 'Quillon' },
  ];
  await w.put(
    documents.map((document, n) => ({
      place: 'consumer',
      queue: `q${n}`,
      payload: text(document),
      error: 'No customer Quillon here',
    })),
  );
  expect(await seenBy(w, 'admin')).toMatch(/quillon/i);
  expect(await seenBy(w, 'viewer')).not.toMatch(/quillon/i);
  expect(await w.idsOf('payload:*Quillon*', {}, 'viewer')).toEqual([]);
  expect((await w.read('get', { id: '3' }, 'viewer')).payload.text).toBe(
    text({ body: text({ who: '[masked]', total: 1 }) }),
  );
  const harmless = text({ note: '[INFO] {name} is who we met', body: text({ total: 1 }) });
  expect(maskPayload(harmless, masksFor(w.outbox, { role: 'viewer' }))).toBe(harmless);
});

test("a group's label and query hide a value that grouping would have changed", async () => {
  const w = await searchWorld({ OUTDECK_MASK: 'address' });
  const addresses = ['450 Serra Mall', '12 Serra Mall', 'Serra Mall 5, "B" wing', `Serra Mall ${'far '.repeat(80)}off`];
  await w.put(
    addresses.map((address) => ({
      place: 'consumer',
      payload: JSON.stringify({ address }),
      error: `Cannot ship to ${address}`,
    })),
  );
  expect(await seenBy(w, 'viewer')).not.toMatch(/serra/i);
  for (const q of ['', 'topic:orders']) {
    const { groups } = await w.read('groups', { q }, 'viewer');
    expect(groups).toMatchObject([{ error: 'Cannot ship to [masked]', count: 4 }]);
    expect(await w.idsOf(groups[0].query, {}, 'viewer')).toEqual([1, 2, 3, 4]);
  }
});

test('a masked value is hidden as key, tenant or header, and headers can be masked', async () => {
  const w = await searchWorld({ OUTDECK_MASK: '*.email, headers.authorization' });
  const email = 'quillon@example.com';
  const headers = JSON.stringify({ Authorization: 'Bearer zebedee', to: email, trace: 't1' });
  await w.enqueue('orders', JSON.stringify({ email }), { key: `user:${email}`, tenant: email, headers });
  await w.put([
    { key: 'plain', tenant: 'mugshop', payload: JSON.stringify({ email }) },
    { key: email, payload: '{"email":"corrected@example.com"}' },
  ]);
  await w.sql(
    `INSERT INTO outdeck.steps (message_id, kind, note, detail) VALUES (1, 'attempt-failed', $1, NULL), (3, 'edited', NULL, $2)`,
    ['The token zebedee has expired', { original: JSON.stringify({ email }) }],
  );
  expect(await seenBy(w, 'admin')).toMatch(/zebedee/);
  expect(await seenBy(w, 'viewer')).not.toMatch(/quillon|zebedee/i);
  const shown = await w.read('get', { id: '1' }, 'viewer');
  expect(shown).toMatchObject({ key: 'user:[masked]', tenant: '[masked]' });
  expect(JSON.parse(shown.headers)).toEqual({ Authorization: '[masked]', to: '[masked]', trace: 't1' });

  for (const guess of [`key:user:${email}`, 'key:user:q*', 'key:*m*', `tenant:${email}`, email]) {
    expect((await w.idsOf(guess)).length, guess).toBeGreaterThan(0);
    expect(await w.read('list', { q: guess, scan: 1 }, 'viewer'), guess).toMatchObject({ items: [], nextCursor: null });
    expect(await w.idsOf(`-${guess}`, {}, 'viewer'), guess).toEqual([1, 2, 3]);
  }
  for (const [q, ids] of Object.entries({
    'key:user:*': [1],
    plain: [2],
    'tenant:mugshop': [2],
    'tenant:""': [3],
    3: [3],
  }))
    expect(await w.idsOf(q, {}, 'viewer'), q).toEqual(ids);
  expect((await w.read('facets', {}, 'viewer')).tenant).toEqual([{ value: 'mugshop', count: 1, exact: true }]);

  const masks = masksFor(w.outbox, { role: 'viewer' });
  expect(maskQueryText(`queue:a key:${email} -${email} id:3`, masks)).toBe('queue:a key:[masked] -[masked] id:3');
});

test("a masked key shows neither in an admin's run, nor in the audit log, nor in a finding", async () => {
  const w = await searchWorld({ OUTDECK_MASK: 'email' });
  const key = 'quillon@example.com';
  const message = { key, payload: JSON.stringify({ email: key }) };
  await w.put([
    { ...message, place: 'failed', error: 'Too big' },
    { ...message, place: 'blocked' },
  ]);
  const outbox = { outbox: 'default' };
  const viewer = { context: { ...w.as('viewer').context, actor: { kind: 'person', name: 'reader', role: 'viewer' } } };
  const { findings } = await call(router.health.status, outbox, viewer);
  expect(findings.map(({ code }) => code)).toContain('key-blocked');
  await call(router.messages.retry, { ...outbox, q: key }, w.as());
  const records = async (reader) =>
    JSON.stringify([await call(router.runs.list, outbox, reader), await call(router.audit.list, outbox, reader)]);
  expect(await records(w.as())).toContain(key);
  expect(JSON.stringify(findings) + (await records(viewer))).not.toContain(key);
  expect((await call(router.audit.list, { ...outbox, search: 'quillon' }, viewer)).items).toEqual([]);
});

test('a key or tenant that one message holds at a masked path is hidden on the others too', async () => {
  const w = await searchWorld({ OUTDECK_MASK: 'email, floor' });
  const email = 'quillon@example.com';
  await w.put([
    { key: `user:${email}`, tenant: 'shop-1', payload: JSON.stringify({ email, floor: 1 }) },
    { key: `user:${email}`, tenant: 'shop-1', place: 'consumer', error: `Nobody is called ${email}` },
    { tenant: email },
    { tenant: email, payload: JSON.stringify({ email }) },
    { tenant: email },
  ]);
  expect(await seenBy(w, 'viewer')).not.toMatch(/quillon/i);
  expect(await w.read('get', { id: '2' }, 'viewer')).toMatchObject({ key: 'user:[masked]', tenant: 'shop-1' });
  for (const guess of [`key:user:${email}`, 'key:*quill*', `tenant:${email}`, 'error:quillon'])
    expect(await w.idsOf(guess, {}, 'viewer'), guess).toEqual([]);
  expect(await w.idsOf('key:user:*', {}, 'viewer')).toEqual([1, 2]);
});

test('a right guess at a masked tenant is answered as a wrong one is, however many messages it has', async () => {
  const w = await searchWorld({ OUTDECK_MASK: 'email' });
  await w.sql(`
    INSERT INTO outdeck.messages (id, event_id, size, topic, queue, tenant, payload)
    SELECT n, gen_random_uuid(), 19, 'orders', 'orders', 'quillon', '{"email":"quillon"}' FROM generate_series(1, 26000) n;
    INSERT INTO outdeck.sent (id, sent_at, batch, queue, position) SELECT id, now(), 1, queue, id FROM outdeck.messages`);
  for (const read of ['list', 'count'])
    for (const q of ['tenant:quillon', 'tenant:q*'])
      expect(await w.read(read, { q }, 'viewer'), q).toEqual(await w.read(read, { q: 'tenant:zebedee' }, 'viewer'));
});
