import { readFileSync } from 'node:fs';
import { call } from '@orpc/server';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ruleFor } from '@/lib/domain/retention';
import { fileJsonSchema } from '@/lib/domain/subscriptions/file';
import { readSubscriptions } from '@/lib/domain/subscriptions/read';
import { drain } from '@/lib/operations/drain';
import { sweepOnce } from '@/lib/operations/outcomes/sweep';
import { queues } from '@/lib/operations/queues';
import { routes } from '@/lib/operations/routes';
import { subscriptions } from '@/lib/operations/subscriptions';
import { readPolicy } from '@/lib/store/retention/policy';
import { runCli, testOutbox } from '../support/outbox';

const outbox = 'default';

async function withFiles() {
  const t = await testOutbox();
  return {
    ...t,
    dump: async () => (await call(subscriptions.dump, { outbox }, t.as('viewer'))).file,
    apply: (file, options = {}, role = 'admin') => call(subscriptions.apply, { outbox, file, ...options }, t.as(role)),
    audited: async () => (await t.sql('SELECT action FROM outdeck.audit ORDER BY id')).map(({ action }) => action),
  };
}

const FILE = `
routes:
  order-*:
    queues: [shipping, email]
    jobName: order
    options: { attempts: 5 }
queues:
  shipping: { ordered: true, finishWithin: 10m, limit: 1000 }
retention:
  keep: 30d
  rules: { audit-*: 365d }
config: { overdueAfter: 2m }
`;

test('applying a dump to an empty outbox gives the same dump, and applying it again changes nothing', async () => {
  const t = await withFiles();
  const empty = await t.dump();
  const traps = [
    '__proto__',
    '<<',
    '*',
    '*-paid',
    'no',
    'null',
    '~',
    '010',
    '1e3',
    '{a}',
    'a #b',
    'a, b',
    '- x',
    'é😀',
    '“a”',
    'a\u00a0b',
    'a\nb',
    '2027-01-02',
  ];
  const name = fc.oneof(fc.constantFrom(...traps), fc.stringMatching(/^[!-9;-@[-~]{1,6}$/));
  const some = (fields) => fc.record(fields, { requiredKeys: [] });
  const duration = fc.constantFrom('90s', '1h30m', '2 weeks', '6 months', '1y');
  const size = fc.constantFrom(1, '500kB', '8 MiB');
  const byName = (value) => fc.array(fc.tuple(name, value), { maxLength: 3 }).map(Object.fromEntries);
  const options = some({
    attempts: fc.integer({ min: 1, max: 9 }),
    backoff: fc.record({ type: name }),
    removeOnFail: fc.constantFrom(true, 3, {}),
  });
  const route = fc.record(
    { queues: fc.uniqueArray(name, { minLength: 1, maxLength: 3 }), jobName: name, options, maxBytes: size },
    { requiredKeys: ['queues'] },
  );
  const queue = fc.oneof(
    some({ ordered: fc.boolean(), fair: fc.boolean(), finishWithin: duration, limit: fc.nat(9) }),
    fc.constant({ ordered: true, onFailure: 'skip' }),
  );
  const file = fc.record({
    routes: byName(route),
    queues: byName(queue),
    retention: some({ keep: duration, rules: byName(duration) }),
    config: some({ maxPayloadBytes: size, idempotencyWindow: duration, keepCompletedJobs: duration }),
  });
  const property = fc.asyncProperty(file, fc.option(name), async (content, prefix) => {
    if (prefix) for (const each of Object.values<object>(content.routes)) Object.assign(each, { prefix });
    await t.apply(JSON.stringify(content));
    const dump = await t.dump();
    expect(await t.apply(JSON.stringify(content))).toMatchObject({ changes: [], applied: false });
    await t.apply('routes: {}', { prune: true });
    expect(await t.dump()).toBe(empty);
    await t.apply(dump);
    expect(await t.dump()).toBe(dump);
    const audited = await t.audited();
    expect(await t.apply(dump, { prune: true })).toMatchObject({ changes: [], applied: false });
    expect(await t.audited()).toEqual(audited);
    await t.apply(empty, { prune: true });
  });
  await fc.assert(property, { seed: 19, numRuns: process.env.FULL_SIZE ? 100 : 6, endOnFailure: true });
});

test('apply does what its dry run showed, all or nothing, and leaves the rest alone unless it prunes', async () => {
  const t = await withFiles();
  await call(routes.set, { outbox, pattern: 'other', queues: ['a'] }, t.as());
  await call(queues.pause, { outbox, queue: 'a' }, t.as());
  const cli = (...args) => runCli(['apply', '-', ...args], t.env, { input: FILE });
  const [dry, unconfirmed] = await Promise.all([cli('--dry-run'), cli()]);
  expect(dry).toMatchObject({ exitCode: 5, stdout: expect.stringContaining('-   keep: 7d\n+   keep: 30d') });
  expect(unconfirmed).toMatchObject({ exitCode: 2, stderr: expect.stringContaining('pass --yes') });
  await expect(t.apply(FILE, {}, 'operator')).rejects.toMatchObject({ code: 'FORBIDDEN' });

  const { seen } = await t.apply(FILE, { dryRun: true });
  await expect(t.apply(FILE, { seen, prune: true })).rejects.toMatchObject({ code: 'CONFLICT' });
  await call(queues.limit, { outbox, queue: 'shipping', maxDepth: 5 }, t.as());
  await expect(t.apply(FILE, { seen })).rejects.toMatchObject({ code: 'CONFLICT' });

  const [before, audited] = [await t.dump(), await t.audited()];
  await t.sql(`ALTER TABLE outdeck.outbox ADD CONSTRAINT last_step CHECK (overdue_seconds = 60)`);
  await expect(t.apply(FILE)).rejects.toThrow('last_step');
  expect([await t.dump(), await t.audited()]).toEqual([before, audited]);
  await t.sql('ALTER TABLE outdeck.outbox DROP CONSTRAINT last_step');

  const atOnce = await Promise.all([t.apply(FILE), t.apply(FILE), t.apply(FILE)]);
  expect(atOnce.filter(({ applied }) => applied)).toHaveLength(1);
  expect((await t.audited()).slice(audited.length).join()).toBe(
    'route.set,queue.set,queue.limit,retention.set,retention.set,settings.set,subscriptions.apply',
  );
  expect(await cli('--dry-run')).toMatchObject({ exitCode: 0, stdout: 'Nothing to change.' });
  expect((await t.apply(FILE, { prune: true })).changes).toMatchObject([{ action: 'remove', name: 'other' }]);
  expect((await call(queues.get, { outbox, queue: 'a' }, t.as())).pause).not.toBeNull();
});

test('apply asks what the single commands ask: own queues, blocked messages, history and the case of names', async () => {
  const t = await withFiles();
  const refusal = (file, options?) => t.apply(file, options).then(JSON.stringify, (error) => error.message);
  await t.apply('queues: { paid: { ordered: true } }\nroutes: { once: { queues: [paid], options: { attempts: 1 } } }');
  for (const topic of ['order-paid', 'once', 'once']) await t.enqueue(topic, {}, { key: 'k' });
  t.consume('paid', () => Promise.reject(new Error('no')));
  t.consume('order-paid', async () => {});
  await drain(t.outbox);
  const places = async () => {
    await sweepOnce(t.outbox);
    return (
      await t.sql('SELECT hold::text FROM outdeck.held UNION SELECT outcome::text FROM outdeck.sent ORDER BY 1')
    ).map(({ hold }) => hold);
  };
  await expect.poll(places).toEqual(['blocked', 'completed', 'consumer']);

  expect(await refusal('queues:\n  paid:')).toContain('This releases 1 message blocked behind failed jobs on paid');
  expect(await refusal('retention: { keep: 0s }')).toContain('would delete 1 message for good');
  expect(await refusal('queues:\n  Paid: { fair: true }')).toMatch(/^Line 2: .*Did you mean paid/);
  expect(await refusal('routes:\n  x:\n    queues: [paid]\n    prefix: app')).toMatch(
    /^Line 4: A queue has one prefix/,
  );
  const { seen } = await t.apply('queues:\n  paid:', { dryRun: true });
  await t.apply('queues:\n  paid:', { seen });
  expect(await places()).not.toContain('blocked');

  const taking = 'routes:\n  order-*: { queues: [all] }';
  expect(await refusal(taking)).toContain('would take order-paid from its own queue');
  expect(await t.apply(`${taking}\n  "*-paid": { queues: [order-paid] }`, { dryRun: true })).toMatchObject({
    question: null,
  });
  const kept = await t.apply(taking, { keep: true });
  expect(kept.changes.map(({ name }) => name)).toEqual(['order-*', 'order-paid']);
});

const bomb = [
  'a: &a [x, x, x, x, x, x, x, x, x]',
  ...[...'bcdefghi'].map((name, at) => `${name}: &${name} [${Array(9).fill(`*${'abcdefgh'[at]}`)}]`),
];

test.each([
  ['routes:\n  a:\n    queus: [x]', /^Line 3: routes.a has no setting "queus". Did you mean queues\? Nothing/],
  ['queues:\n  a:\n    finish-within: 5m', /^Line 3: .*Did you mean finishWithin/],
  ['routes:\n  a:\n    queues: [x]\n    options:\n      atempts: 1', /^Line 5: .*Did you mean attempts/],
  ['routes:\n  a: { queues: [x] }\n  "a ": { queues: [y] }', /^Line 3: a is given twice, first on line 2/],
  ['routes:\n  a:\n    queues:\n      - x\n      - x', /^Line 5: routes.a.queues names x twice/],
  ['routes:\n  a:\n    queues: x', /^Line 3: routes.a.queues must be a list/],
  ['routes:\n  a:\n    queues: [x:y]', /^Line 3: .*contains a colon/],
  ['routes:\n  a:\n    queues: [x]\n    prefix: {bull}', /^Line 4: .*put it in quotes/],
  ['routes:\n  a:\n    queues: [x]\n    jobName: #1', /^Line 4: .*has no value/],
  ['routes:\n  *-paid:\n    queues: [x]', /^Line 2: .*in quotes/],
  ['routes:\n  *:\n    queues: [x]', /^Line 2: .*in quotes/],
  ['routes:\n  - pattern: a', /^Line 1: routes must hold "name: value" lines/],
  ['routes:\n\ta: 1', /^Line 2: .*tab/],
  ['queues:\n  a: { ordered: maybe }\n  b: { limit: 1.5 }', /^Line 2: .*true or false.\nLine 3: .*whole number/],
  ['queues:\n  a:\n    onFailure: skip', /^Line 3: .*Only an ordered queue/],
  ['retention:\n  keep: 30', /^Line 2: retention.keep: "30" is not a duration/],
  ['retention:\n  keep: 1M', /^Line 2: .*ambiguous/],
  ['routes: {}\n---\nqueues: {}', /^Line 2: A second document/],
  ['routes:\n  a: !include b.yaml', /^Line 2: .*tag/],
  ['queues:\n  a:\n    <<: 1', /^Line 3: << must/],
  ['routes:\n  “*-paid”: { queues: [x] }', /^Line 2: .*typographic quotes/],
  ['# nothing\n', /^The file is empty/],
  ['routes: &self\n  a: *self', /^Line 2: With its aliases/],
  [bomb.join('\n'), /^Line \d: With its aliases/],
  [`routes: ${'['.repeat(5_000)}`, /^Line 1: /],
  ['#'.repeat(600_000), /larger than 512 KiB/],
])('a mistake is refused with its line (%#)', (text, message) => {
  expect(() => readSubscriptions(text)).toThrow(message);
});

test('values mean what was typed, and the shipped schema is the present one', () => {
  const { content } = readSubscriptions(`
routes:
  010: &first { queues: [1e3, no, 0x1F, true], jobName: 1.10 }
  b: { <<: *first, maxBytes: 1024 }
queues:
  a:
\u00a0   ordered:\u00a0yes
    limit: 10,000
retention:
`);
  const route = { queues: ['1e3', 'no', '0x1F', 'true'], jobName: '1.10' };
  expect([...content.routes].sort()).toEqual([
    ['010', route],
    ['b', { ...route, maxBytes: 1_024 }],
  ]);
  expect(content.queues.get('a')).toEqual({ ordered: true, limit: 10_000 });
  expect(JSON.parse(readFileSync('docs/outdeck.schema.json', 'utf8'))).toEqual(fileJsonSchema());
});

test('apply keeps what it kept before, and foresees a stopped catch-up and which of two equal rules counts', async () => {
  const t = await withFiles();
  for (const topic of ['order-paid', 'refund']) await t.enqueue(topic);
  const file = 'routes: { order-*: { queues: [all] }, refund: { queues: [all] } }';
  await t.apply(file, { keep: true, prune: true });
  expect((await t.apply(file, { keep: true, prune: true })).changes).toEqual([]);

  await call(routes.set, { outbox, pattern: 'order-*', queues: ['all', 'search'], from: '1d' }, t.as());
  expect((await t.apply(file, { keep: true, dryRun: true })).warnings).toContainEqual(
    expect.stringContaining('search has not got all the history of order-*'),
  );

  await t.apply('retention: { rules: { order-*: 365d } }');
  const { warnings } = await t.apply('retention: { rules: { "*r-paid": 1h } }');
  expect(warnings).toEqual([expect.not.stringContaining('365 d')]);
  expect(ruleFor(await readPolicy(t.outbox.db), 'order-paid').pattern).toBe('order-*');

  // A route with a job name is none that `keep` made, so the file may change it.
  await t.apply('routes: { bill: { queues: [bill], jobName: charge } }');
  const moved = await t.apply('routes: { bill: { queues: [all], jobName: charge } }', { keep: true });
  expect(moved.changes).toHaveLength(1);
});
