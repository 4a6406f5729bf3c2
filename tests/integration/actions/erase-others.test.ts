// Where an erased person's data lies close to someone else's: in a longer name, a shared tenant or an edited message.
import { UnrecoverableError } from 'bullmq';
import { expect, test } from 'vitest';
import { sweepOnce } from '@/lib/operations/outcomes/sweep';
import { router } from '@/lib/operations/router';
import { ADA, eraseRig, QUERY, TRACE } from './erase-rig';
import { counts } from './rig';

const MARY = `mary.${ADA}`;
const CARD = '4111222233334444';

async function mailRig(env = {}) {
  const t = await eraseRig(env);
  t.consume('mail', async ({ data }) => {
    if (data.error) throw new UnrecoverableError(data.error.replace('CARD', CARD).replace('ADA', ADA));
  });
  const finishJobs = async () => {
    await t.drain();
    await expect.poll(() => t.queue('mail').getJobCountByTypes('waiting', 'active')).toBe(0);
    await sweepOnce(t.outbox);
  };
  const keys = async () => (await t.sql('SELECT key FROM outdeck.idempotency_keys ORDER BY key')).map(({ key }) => key);
  const editOnlyMessage = async (payload) => {
    const [message] = await t.sql('SELECT id, delivery FROM outdeck.messages');
    await t.act('edit', { ...message, payload: JSON.stringify(payload) });
    return message;
  };
  return { ...t, finishJobs, keys, editOnlyMessage };
}

test("another person's longer address neither keeps the erased one nor loses a part", async () => {
  const t = await mailRig();
  await t.enqueue('mail', { email: ADA }, { idempotencyKey: `welcome-${ADA}` });
  await t.enqueue('mail', { email: MARY }, { idempotencyKey: `welcome-${MARY}` });
  await t.finishJobs();
  await t.prune();
  await t.enqueue('mail', { email: ADA });
  await t.enqueue('mail', { email: MARY, error: `${MARY} is a duplicate of ADA` });
  await t.finishJobs();

  expect(counts((await t.erase(QUERY)).unreached)).toMatchObject({ 'other-messages': 1 });

  const error = `${MARY} is a duplicate of [erased]`;
  expect(await t.sql('SELECT error FROM outdeck.held')).toEqual([{ error }]);
  expect(await t.queue('mail').getFailed()).toMatchObject([{ failedReason: error }]);
  expect(await t.queue('mail').getCompleted()).toMatchObject([{ data: { email: MARY } }]);
  expect(await t.keys()).toEqual([`welcome-${MARY}`]);
});

test.each([
  `tenant:mugshop ${QUERY}`,
  `payload.shop:mugshop ${QUERY}`,
  'tenant:mugshop payload.n:93',
  'tenant:mugshop state:pending',
  'payload.shop:mugshop payload.n:93',
])("%s leaves the idempotency keys of the shop's other customers", async (query) => {
  const t = await mailRig();
  const tenant = 'mugshop';
  await t.enqueue('mail', { email: 'bob@example.com' }, { tenant, idempotencyKey: 'mugshop-bob' });
  await t.finishJobs();
  await t.prune();
  await t.enqueue('mail', { email: ADA, n: 93, shop: tenant }, { tenant, idempotencyKey: ADA });

  expect(await t.erase(query)).toMatchObject({ changed: 1 });
  expect(await t.keys()).toEqual(['mugshop-bob']);
});

test('a tenant with a longer name keeps its pause and its idempotency keys', async () => {
  const t = await mailRig();
  for (const tenant of ['mugshop', 'mugshop-eu'])
    await t.enqueue('mail', {}, { tenant, idempotencyKey: `${tenant}-1` });
  await t.finishJobs();
  await t.prune();
  for (const tenant of ['mugshop', 'mugshop-eu']) await t.operate(router.queues.pause, { queue: 'mail', tenant });

  await t.erase('tenant:mugshop');
  expect(await t.sql('SELECT tenant FROM outdeck.tenant_pauses')).toEqual([{ tenant: 'mugshop-eu' }]);
  expect(await t.keys()).toEqual(['mugshop-eu-1']);
});

test('the job of a purged message goes, though an edited replay of it stays', async () => {
  const t = await mailRig();
  await t.enqueue('mail', { email: ADA });
  await t.finishJobs();
  await t.act('replay', { q: 'queue:mail' });
  const [original, replay] = await t.sql('SELECT id, delivery FROM outdeck.messages ORDER BY id');
  await t.act('edit', { ...replay, payload: '{"email":"bob@example.com"}' });
  await t.finishJobs();
  await t.act('purge', { ids: [original.id] });

  await t.erase(QUERY);
  expect(await t.traces()).toEqual([]);
  expect(await t.queue('mail').getCompleted()).toMatchObject([{ data: { email: 'bob@example.com' } }]);
});

test('erasing the payload that an edit replaced does not unmask what an error quoted of it', async () => {
  const t = await mailRig({ OUTDECK_MASK: 'card' });
  const card = CARD;
  await t.enqueue(
    'mail',
    { email: ADA, card, error: 'Card CARD was declined' },
    { key: `card-${card}`, tenant: 'mugshop', headers: { paidWith: card } },
  );
  await t.finishJobs();
  const message = await t.editOnlyMessage({ email: 'bob@example.com' });
  await t.enqueue('mail', { error: 'No refund to CARD' }, { key: `card-${card}`, tenant: 'mugshop' });
  await t.finishJobs();

  await t.erase(QUERY);
  const shown = async (role) =>
    JSON.stringify([
      await t.operate(router.messages.get, { id: message.id }, role),
      await t.operate(router.messages.list, {}, role),
    ]);
  expect(await shown('admin')).toContain(`Card ${card} was declined`);
  expect(await shown('viewer')).not.toContain(card);
  expect(await t.operate(router.messages.list, { q: 'key:card-4111*' }, 'viewer')).toMatchObject({ items: [] });
  expect((await t.operate(router.messages.list, { q: 'tenant:mugshop' }, 'viewer')).items).toHaveLength(2);
  expect(await t.traces()).toEqual([]);
});

test('an erased address that stays in a key stays masked there', async () => {
  const t = await mailRig({ OUTDECK_MASK: 'email,year' });
  await t.enqueue('mail', { email: ADA, error: 'No mailbox for user-ADA' }, { key: `user-${ADA}` });
  await t.finishJobs();
  const { id } = await t.editOnlyMessage({ email: 'bob@example.com', year: new Date().getUTCFullYear() });

  expect(counts((await t.erase(QUERY)).unreached)).toMatchObject({ 'other-messages': 1 });
  const shown = await t.operate(router.messages.get, { id }, 'viewer');
  expect(JSON.stringify(shown)).not.toMatch(TRACE);
  expect(Date.parse(shown.timeline.find(({ kind }) => kind === 'consumer-failed').detail.sentAt)).toBeGreaterThan(0);
  expect(await t.operate(router.messages.list, { q: 'key:user-ada*' }, 'viewer')).toMatchObject({ items: [] });
  const { timeline } = await t.operate(router.messages.get, { id });
  expect(timeline.find(({ kind }) => kind === 'edited').detail.original).toBe('"[erased]"');
});

test("another person's longer address stays whole in the payload that an edit replaced", async () => {
  const t = await mailRig();
  await t.enqueue('mail', { email: MARY, error: `No mailbox ${MARY}` });
  await t.finishJobs();
  await t.editOnlyMessage({ email: 'mary@new.example' });
  await t.enqueue('mail', { email: ADA });
  const history = () => t.sql('SELECT note, detail FROM outdeck.steps ORDER BY id');
  const before = await history();

  expect(counts((await t.erase(QUERY)).unreached)).toMatchObject({ 'other-messages': 1 });
  expect(before).toContainEqual({ note: null, detail: { original: expect.stringContaining(MARY) } });
  expect(await history()).toEqual(before);
});

test('a key whose event is gone stays if it lacks an address or the tenant of the query', async () => {
  const t = await mailRig();
  const others = ['bob-billing@shop.example', 'bob-pro@2027', `tea-${ADA}`];
  for (const idempotencyKey of others) await t.enqueue('mail', {}, { tenant: 'teashop', idempotencyKey });
  await t.enqueue('mail', {}, { tenant: 'mugshop', idempotencyKey: `mug-${ADA}` });
  await t.finishJobs();
  await t.prune();

  await t.erase('topic:mail payload.plan:pro@2027');
  await t.erase(`payload.from:billing@shop.example ${QUERY}`);
  await t.erase(`tenant:mugshop topic:mail ${QUERY}`);
  expect(await t.keys()).toEqual(others);
});

test('an error from which an erasure has cut a piece is hidden whole where values are masked', async () => {
  const t = await mailRig({ OUTDECK_MASK: 'to' });
  await t.enqueue('mail', { to: 'Mary Smith, 12 Elm Road', error: 'No such street' });
  await t.finishJobs();
  await t.sql(`UPDATE outdeck.held SET error = 'Cannot deliver to Mary Smith, 12 [erased] Road'`);
  expect(await t.operate(router.messages.list, {}, 'viewer')).toMatchObject({ items: [{ error: '[masked]' }] });
});

test('the key of an event that is gone goes if it fits each term', async () => {
  const t = await mailRig();
  for (const [tenant, key] of [
    ['mugshop', 'order-4711'],
    ['mugshop', 'order-4712'],
    ['teashop', 'order-4711'],
  ])
    await t.enqueue('mail', {}, { tenant, key, idempotencyKey: `${key}-paid` });
  await t.finishJobs();
  await t.prune();

  await t.erase('tenant:mugshop key:order-4711');
  expect(await t.sql('SELECT tenant, key FROM outdeck.idempotency_keys ORDER BY 1')).toEqual([
    { tenant: 'mugshop', key: 'order-4712-paid' },
    { tenant: 'teashop', key: 'order-4711-paid' },
  ]);
});
