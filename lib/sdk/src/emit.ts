import { type Client, isPrisma, isPrismaRoot, type PrismaRoot, run } from './clients.js';
import { explainMissing } from './errors.js';
import { type EventRow, type OutboxEvent, type ReadEvents, readEvents } from './event.js';
import { type ArrayStep, arrayStep } from './prisma-array.js';
import { checkExtensions } from './prisma-extensions.js';
import { type Statement, sql } from './statement.js';
import type { Topic } from './topic.js';
import { hidesItsStatus, refuseAutocommit, refuseEnded, transactionId } from './transactions.js';

type Events<Topics extends readonly (Topic | string)[]> = { readonly [At in keyof Topics]: OutboxEvent<Topics[At]> };

/** With `onlyIn`, it writes nothing unless it runs in that transaction. */
function enqueueStatement(rows: EventRow[], onlyIn: string | null): Statement {
  const [one] = rows;
  if (one && rows.length === 1) {
    return sql`SELECT outdeck.enqueue(${one.topic}::text, ${one.payload}::text, ${one.key}::text, ${one.tenant}::text,
      ${one.headers}::text::jsonb, ${one.send_at}::text::timestamptz, ${one.idempotency_key}::text)::text AS id
      WHERE coalesce(${onlyIn}::text = pg_current_xact_id()::text, true)`;
  }
  return sql`
    SELECT id::text FROM outdeck.enqueue_many(ARRAY(
      SELECT (topic, payload, key, tenant, headers::jsonb, send_at, idempotency_key)::outdeck.event
      FROM json_to_recordset(${JSON.stringify(rows)}::text::json) AS event (
        topic text, payload text, key text, tenant text, headers text, send_at timestamptz, idempotency_key text)
      WHERE coalesce(${onlyIn}::text = pg_current_xact_id()::text, true)
    )) id`;
}

/** Reads the events at once, before the caller can change them. A bad event throws only when the result is used. */
function readNow(events: readonly OutboxEvent[]): () => ReadEvents {
  try {
    const read = readEvents(events);
    return () => read;
  } catch (error) {
    return () => {
      throw error;
    };
  }
}

function write<Result>(
  caller: string,
  client: Client,
  events: readonly OutboxEvent[],
  pick: (ids: string[]) => Result,
): Promise<Result> {
  const read = readNow(events);
  // A caller who does not wait, as in a Promise.all that fails, may send ROLLBACK next, and a statement sent after that
  // would commit by itself. So it is sent before the first await, or else tied to the transaction that was open now.
  // Prisma refuses a late statement itself.
  const enqueue = async (tx: Client): Promise<Result> => {
    const { rows, checks } = read();
    refuseAutocommit(tx, caller);
    const extensions = isPrisma(tx) ? checkExtensions(tx, caller) : undefined;
    const waits = extensions ? [extensions, ...checks] : checks;
    const mustWait = waits.length > 0 || hidesItsStatus(tx);
    const [onlyIn = null] = mustWait ? await Promise.all([isPrisma(client) ? null : transactionId(tx), ...waits]) : [];
    const written = await run<{ id: string }>(tx, enqueueStatement(rows, onlyIn)).catch((error: unknown) => {
      throw explainMissing(error, 'This database has no outbox yet, or an older one. Run `outdeck migrate` on it.');
    });
    if (onlyIn !== null && written.length < rows.length) refuseEnded(caller);
    return pick(written.map(({ id }) => id));
  };
  return isPrismaRoot(client) ? arrayStep(caller, client, enqueue) : enqueue(client);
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
