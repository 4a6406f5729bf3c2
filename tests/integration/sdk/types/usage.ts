// Compiled inside the quick start's project, against the packed SDK.
import { type Job, Worker } from 'bullmq';
import {
  type CancelResult,
  cancel,
  defineTopic,
  type EmitResult,
  emit,
  emitMany,
  type PayloadOf,
  rawJson,
  withInbox,
} from 'outdeck-sdk';
import { jobFor, recordingTransaction } from 'outdeck-sdk/testing';
import pg from 'pg';
import { prisma } from './db';

const shipped = defineTopic<{ id: bigint; at: Date }>('shipped');
const counted = defineTopic<number>('counted');
const payload = { id: 1n, at: new Date() };
export const received: PayloadOf<typeof shipped> = { id: '1', at: '2027-01-01T00:00:00.000Z' };

export const ids: [unknown, string, string[]] = await prisma.$transaction([
  prisma.order.count(),
  emit(prisma, { topic: shipped, payload }),
  emitMany(prisma, [
    { topic: counted, payload: 1 },
    { topic: shipped, payload },
    { topic: 'untyped', payload: [] },
  ]),
]);

export const results: [EmitResult, EmitResult[], CancelResult] = await prisma.$transaction([
  emit(prisma, { topic: defineTopic<number>('urgent', { job: { priority: 1 } }), payload: 1 }, { withStatus: true }),
  emitMany(prisma, [{ topic: counted, payload: 1, job: { backoff: 500 } }], { withStatus: true }),
  cancel(prisma, { topic: counted, idempotencyKey: 1 }),
]);

await prisma.$extends({}).$transaction(async (tx) => {
  await emit(tx, { topic: shipped, payload: rawJson('{}') });
  await emitMany(
    tx,
    [1, 2].map((n) => ({ topic: counted, payload: n })),
  );
  // @ts-expect-error the payload lacks a field
  await emit(tx, { topic: shipped, payload: { id: 1n } });
  // @ts-expect-error the payload is another topic's
  await emitMany(tx, [{ topic: counted, payload }]);
});

const onPrisma = withInbox({ db: prisma }, async (job: Job, tx) => {
  // @ts-expect-error the transaction has the application's models, and no others
  await tx.invoice.count();
  return tx.order.count({ where: { id: job.data.id } });
});
await onPrisma(jobFor(recordingTransaction().events[0]));

new Worker(
  'counted',
  withInbox({ db: new pg.Pool() }, async (job, tx) => {
    await emit(tx, { topic: counted, payload: await counted.parse(job.data) });
    return (await tx.query<{ n: number }>('SELECT 1 AS n')).rows[0].n;
  }),
);
