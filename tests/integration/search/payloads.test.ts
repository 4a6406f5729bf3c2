import { call } from '@orpc/server';
import { expect, test } from 'vitest';
import { audit } from '@/lib/operations/audit';
import { searchWorld, times } from './world';

test('awkward payloads are searched, shown and exported with every digit', async () => {
  const { enqueue, idsOf, read, exported, cli, json } = await searchWorld();
  const payloads = [
    '{"id": 9007199254740993, "price": 1.10}',
    '{"id":9007199254740992,"note":"nul \\u0000 half \\ud800"}',
    '{\r\n "\\u0069d": "\\u0039\\u0033", "items": [{"sku": "mug ☕"}, {"sku": "=1+1"}]\n}',
    `${'['.repeat(3000)}7${']'.repeat(3000)}`,
  ];
  for (const payload of payloads) await enqueue('=cmd|x', payload, { key: '@a\u001b[2J', headers: '{"n": 1.10}' });

  expect(await idsOf('payload.id:9007199254740993')).toEqual([1]);
  expect(await idsOf('payload.price:1.1')).toEqual([1]);
  expect(await idsOf('payload.id:93')).toEqual([3]);
  expect(await idsOf('payload.note:nul*')).toEqual([2]);
  expect(await idsOf('payload.items.sku:"mug ☕" payload.items[1].sku:=1+1')).toEqual([3]);
  expect(await idsOf('payload:7')).toEqual([4]);
  expect(await idsOf('-payload.id:*')).toEqual([4]);
  expect(await idsOf(`topic:"'; DROP TABLE outdeck.messages; --"`)).toEqual([]);
  expect((await read('get', { id: '2' })).payload).toEqual({ text: payloads[1], truncated: false, masked: false });

  const lines = (await exported()).trimEnd().split('\n');
  expect(lines.map((line) => JSON.parse(line).id)).toEqual(['1', '2', '3', '4']);
  expect(lines[0]).toContain(`"headers":{"n": 1.10},"payload":${payloads[0]}}`);
  const csv = await exported({ format: 'csv', q: 'id:1' });
  expect(csv).toMatch(/^id,eventId,topic,.*,payload\r\n1,[\w-]+,'=cmd\|x,'=cmd\|x,'@a/);
  expect(await exported({ format: 'csv', q: 'id:9' })).toBe(csv.slice(0, csv.indexOf('\n') + 1));

  const [listed, shown, saved, paged, refused] = await Promise.all([
    cli('list'),
    cli('show', '3', '--payload'),
    cli('export', '--query', 'id:1'),
    json('list', '--limit', '3'),
    cli('list', '--query', 'state:stuk'),
  ]);
  expect(listed.stdout).toContain('@a\\x1b[2J');
  expect(shown.stdout).toBe(payloads[2]);
  expect(saved.stdout).toBe(lines[0]);
  expect(paged).toMatchObject({ items: [{ id: '4', state: 'pending' }, { id: '3' }, { id: '2' }], nextCursor: '2' });
  expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('Did you mean stuck?') });
});

test('large payloads keep lists small and searches bounded in bytes', async () => {
  const { sql, read, idsOf } = await searchWorld();
  await sql(
    `SELECT outdeck.enqueue('big', '{"fill":"' || repeat('x', 5000000) || '","n":' || n || '}') FROM generate_series(1, 9) n`,
  );
  expect(JSON.stringify(await read('list')).length).toBeLessThan(8000);
  expect((await read('get', { id: '1' })).payload).toMatchObject({ truncated: true });
  expect((await read('download', { id: '1' })).body.size).toBe(5_000_017);
  expect(await read('list', { q: 'payload.n:1' })).toMatchObject({ items: [], searched: { messages: 7 } });
  expect(await idsOf('payload.n:1', { order: 'newest' })).toEqual([1]);
});

test('an export longer than one batch has every match once', async () => {
  const { put, exported } = await searchWorld();
  await put(times(9000, (n) => ({ queue: n % 3 ? 'a' : 'b' })));
  const ids = (await exported({ q: 'queue:a' }))
    .trimEnd()
    .split('\n')
    .map((line) => Number(JSON.parse(line).id));
  expect(ids).toEqual(times(9000, (n) => n + 1).filter((id) => id % 3 !== 1));
});

test('masked values reach no one but admins, by any read', async () => {
  const { put, sql, read, idsOf, exported, as } = await searchWorld({ OUTDECK_MASK: 'card, *.surname' });
  const payload = (name) => `{"total":1.10,"card":{"number":4242424242424242},"people":[{"Surname":"${name}"}]}`;
  await put(
    ['Quillon', 'Zebedee'].map((name) => ({
      place: 'consumer',
      payload: payload(name),
      error: `No customer ${name.toUpperCase()} with card 4242424242424242`,
      stack: `Error: ${name}\n at charge`,
    })),
  );
  await sql(`INSERT INTO outdeck.steps (message_id, kind, note, detail) VALUES (1, 'edited', 'Was Quillone', $1)`, [
    { original: payload('Quillone') },
  ]);
  await sql(
    `INSERT INTO outdeck.audit (actor, actor_kind, action, target, detail) VALUES ('admin', 'cli', 'messages.retry', $1, $2)`,
    ['queue:a payload.people.surname:Quillon', { query: 'error:Quillon' }],
  );
  const everything = async (role) => [
    ...(await Promise.all([
      read('list', {}, role),
      read('get', { id: '1' }, role),
      read('groups', {}, role),
      read('groups', { q: 'topic:orders' }, role),
      read('suggest', { q: 'payload.people:' }, role),
      read('suggest', { q: 'group:' }, role),
      call(audit.list, { outbox: 'default' }, as(role)),
    ]).then((answers) => answers.map((answer) => JSON.stringify(answer)))),
    await exported({}, role),
    await exported({ format: 'csv' }, role),
    await (await read('download', { id: '1' }, role)).body.text(),
  ];
  for (const answer of await everything('admin')) expect(answer).toMatch(/quillon/i);
  for (const answer of await everything('operator')) expect(answer).not.toMatch(/quillon|zebedee|42424242/i);
  expect((await read('get', { id: '1' }, 'viewer')).payload.text).toBe(
    '{"total":1.10,"card":"[masked]","people":[{"Surname":"[masked]"}]}',
  );

  for (const probe of [
    'payload:Quillon',
    'payload.people:Q*',
    'payload.*.number:4*',
    'error:quillon',
    'group:"No customer QUILLON with card <n>"',
  ]) {
    expect(await idsOf(probe), probe).toContain(1);
    expect(await idsOf(probe, {}, 'viewer'), probe).toEqual([]);
    expect(await idsOf(`-${probe}`, {}, 'viewer'), probe).toEqual([1, 2]);
  }
  await expect(idsOf('payload.card.number:4*', {}, 'viewer')).rejects.toThrow('This payload path is masked');
  expect((await call(audit.list, { outbox: 'default', search: 'quillon' }, as('viewer'))).items).toEqual([]);

  const { groups } = await read('groups', {}, 'viewer');
  expect(groups).toMatchObject([{ error: 'No customer [masked] with card <n>', count: 2 }]);
  expect(await idsOf(groups[0].query, {}, 'viewer')).toEqual([1, 2]);
});
