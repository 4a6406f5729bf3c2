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
  const onWrites = prisma.$extends({
    query: {
      $allOperations: ({ operation, args, query }) =>
        operation.startsWith('find') ? query(args) : prisma.$transaction([setTenant(prisma), query(args)]),
    },
  });
  const onUpdates = prisma.$extends({
    query: { order: { update: ({ args, query }) => prisma.$transaction([setTenant(prisma), query(args)]) } },
  });
  const onRawReads = prisma.$extends({
    query: { $allOperations: ({ model, args, query }) => (model ? query(args) : wrap(query(args))) },
  });
  let tenant = '';
  const onTenants = prisma.$extends({
    query: { $allOperations: ({ args, query }) => (tenant ? wrap(query(args)) : query(args)) },
  });
  await onTenants.$transaction((tx) => emitMany(tx, []));
  tenant = 'mugshop';
  const job = jobFor({ ...event, id: crypto.randomUUID() });
  const all = { onModels, onEverything, onOrders, repeating, onWrites, onUpdates, onRawReads, onTenants };
  for (const [name, secured] of Object.entries(all)) {
    await expect
      .soft(
        secured.$transaction((tx) => emit(tx, event)),
        name,
      )
      .rejects.toMatchObject(refusal);
    await expect
      .soft(
        secured.$transaction((tx) => claimEvent(tx, job)),
        name,
      )
      .rejects.toMatchObject(refusal);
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

  // Trying an extension's writes must change no row, and set off nothing that follows a write.
  let audited = 0;
  const deleting = prisma.$extends({
    query: {
      order: {
        deleteMany: ({ args }) => prisma.$transaction([prisma.order.deleteMany({ where: args.where })]),
        create: ({ args, query }) => query(args).then(() => prisma.$transaction(async () => audited++)),
      },
    },
  });
  await deleting.$transaction((tx) => emit(tx, event));
  expect([await counts(), audited]).toEqual([[3, 7], 0]);
});
