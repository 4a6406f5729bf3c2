import { claimEvent, emit, emitMany, installInbox } from 'outdeck-sdk';
import { emittedEvents, jobFor } from 'outdeck-sdk/testing';
import { expect, test } from 'vitest';
import { testOutbox } from '../../support/outbox';
import { testShop } from '../../support/shop';

const data = { sku: 'teapot', quantity: 1, cents: 1, email: 'customer@example.com' };
const event = { topic: 'orders', payload: {} };
const setTenant = (client) => client.$executeRaw`SELECT set_config('app.tenant', 'mugshop', true)`;

test('under an extension that gives each query its own transaction, emit refuses; others stay atomic', async () => {
  const t = await testOutbox();
  const prisma = await testShop(t.env.DATABASE_URL);
  await installInbox(prisma);
  const counts = async () => [await prisma.order.count(), (await emittedEvents(t.pool)).length];
  const refusal = { code: 'NOT_IN_TRANSACTION', message: expect.stringContaining('set_config') };

  const wrap = async (query) => (await prisma.$transaction([setTenant(prisma), query]))[1];
  const $allOperations = ({ args, query }) => wrap(query(args));
  const onModels = prisma.$extends({ query: { $allModels: { $allOperations } } });
  const onEverything = prisma.$extends({ query: { $allOperations } });
  const onOrders = prisma.$extends({ query: { order: { $allOperations } } });
  const repeating = prisma.$extends({
    query: {
      order: {
        $allOperations: ({ operation, args }) =>
          prisma.$transaction((tx) => setTenant(tx).then(() => tx.order[operation](args))),
      },
    },
  });

  for (const secured of [onModels, onEverything, onOrders]) {
    const failing = () => secured.order.update({ where: { id: -1 }, data });
    await expect(secured.$transaction([failing(), emit(secured, event)])).rejects.toMatchObject(refusal);
    const mixed = [emitMany(prisma, [event]), secured.order.create({ data })];
    await expect(prisma.$transaction(mixed)).rejects.toMatchObject(refusal);
  }
  const job = jobFor({ ...event, id: crypto.randomUUID() });
  for (const secured of [onModels, onEverything, onOrders, repeating]) {
    await expect(secured.$transaction((tx) => emit(tx, event))).rejects.toMatchObject(refusal);
    await expect(secured.$transaction((tx) => claimEvent(tx, job))).rejects.toMatchObject(refusal);
  }
  expect(await counts()).toEqual([0, 0]);

  // The documented way, on the plain client and under extensions that leave a transaction's queries in it.
  const passing = prisma.$extends({ query: { $allOperations: ({ args, query }) => query(args) } });
  const careful = prisma.$extends({
    query: {
      $allOperations: ({ args, query, __internalParams }) =>
        __internalParams.transaction ? query(args) : wrap(query(args)),
    },
  });
  for (const [done, client] of [prisma, passing, careful].entries()) {
    const place = (end) =>
      client.$transaction(async (tx) => {
        await setTenant(tx);
        await tx.order.create({ data });
        await Promise.all([1, 2].map((payload) => emit(tx, { topic: 'orders', payload })));
        return end();
      });
    await expect(place(() => Promise.reject(new Error('card declined')))).rejects.toThrow('card declined');
    expect(await counts()).toEqual([done, done * 2]);
    await place(() => {});
  }
  expect((await emittedEvents(t.pool)).map(({ payload }) => payload)).toEqual([1, 2, 1, 2, 1, 2]);
});
