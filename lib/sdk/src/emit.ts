import { type Client, isPrismaRoot, type PrismaRoot, requireTransaction, run } from './clients.js';
import { explainMissing } from './errors.js';
import { type EventRow, type OutboxEvent, toRows } from './event.js';
import { type ArrayStep, arrayStep } from './prisma-array.js';
import { type Statement, sql } from './statement.js';
import type { Topic } from './topic.js';

type Events<Topics extends readonly (Topic | string)[]> = { readonly [At in keyof Topics]: OutboxEvent<Topics[At]> };

function enqueueStatement(rows: EventRow[]): Statement {
  const [one] = rows;
  if (one && rows.length === 1) {
    return sql`SELECT outdeck.enqueue(${one.topic}::text, ${one.payload}::text, ${one.key}::text, ${one.tenant}::text,
      ${one.headers}::text::jsonb, ${one.send_at}::text::timestamptz, ${one.idempotency_key}::text)::text AS id`;
  }
  // Postgres calls a volatile function of the select list after it has sorted, so the events keep their order.
  return sql`
    SELECT outdeck.enqueue(topic, payload, key, tenant, headers::jsonb, send_at, idempotency_key)::text AS id
    FROM ROWS FROM (json_to_recordset(${JSON.stringify(rows)}::text::json) AS (
      topic text, payload text, key text, tenant text, headers text, send_at timestamptz, idempotency_key text
    )) WITH ORDINALITY
    ORDER BY ordinality`;
}

function write<Result>(
  caller: string,
  client: Client,
  events: readonly OutboxEvent[],
  pick: (ids: string[]) => Result,
): Promise<Result> {
  const rows = toRows(events);
  const enqueue = async (tx: Client): Promise<Result> => {
    const statement = enqueueStatement(await rows);
    await requireTransaction(tx, caller);
    const written = await run<{ id: string }>(tx, statement).catch((error: unknown) => {
      throw explainMissing(error, 'This database has no outbox yet. Run `outdeck migrate` on it.');
    });
    return pick(written.map(({ id }) => id));
  };
  if (!isPrismaRoot(client)) return enqueue(client);
  // A bad event is reported when the step is run, which may be later than now.
  rows.catch(() => {});
  return arrayStep(client, enqueue);
}

/**
 * Writes an event in your transaction, with one statement, and gives its id.
 * With the root Prisma client it works only as an element of `prisma.$transaction([...])`.
 */
export function emit<Of extends Topic | string>(prisma: PrismaRoot, event: OutboxEvent<Of>): ArrayStep<string>;
export function emit<Of extends Topic | string>(tx: Client, event: OutboxEvent<Of>): Promise<string>;
export function emit(client: Client, event: OutboxEvent): Promise<string> {
  return write('emit', client, [event], ([id]) => id as string);
}

/** Like `emit` for many events, still with one statement. The events and their ids keep the array's order. */
export function emitMany<const Topics extends readonly (Topic | string)[]>(
  prisma: PrismaRoot,
  events: Events<Topics>,
): ArrayStep<string[]>;
export function emitMany<const Topics extends readonly (Topic | string)[]>(
  tx: Client,
  events: Events<Topics>,
): Promise<string[]>;
export function emitMany(client: Client, events: readonly OutboxEvent[]): Promise<string[]> {
  return write('emitMany', client, events, (ids) => ids);
}
