import { type Client, isPrisma, isPrismaRoot, type PrismaRoot, run } from './clients.js';
import { explainMissing } from './errors.js';
import { type EventRow, type OutboxEvent, readEvents } from './event.js';
import { type ArrayStep, arrayStep } from './prisma-array.js';
import { checkExtensions } from './prisma-extensions.js';
import { type Statement, sql } from './statement.js';
import type { Topic } from './topic.js';
import { hidesItsStatus, markTransaction, onlyAfter, refuseAutocommit, refuseEnded } from './transactions.js';

type Events<Topics extends readonly (Topic | string)[]> = { readonly [At in keyof Topics]: OutboxEvent<Topics[At]> };

export interface EmitResult {
  id: string;
  /** `repeat`: nothing was added, and `id` is the first event's. `replaced`: a waiting event was cancelled for this one. */
  status: 'added' | 'repeat' | 'replaced';
}

/** Makes `emit` give an `EmitResult` in place of the bare id. */
interface WithStatus {
  withStatus: true;
}

/** A statement that changes the outbox, once the caller's arguments have been read. */
interface Change {
  /** A SELECT that a WHERE clause may follow. */
  statement: Statement;
  rowCount: number;
  /** What must succeed before it is sent. */
  checks: Promise<unknown>[];
}

function enqueueStatement(rows: EventRow[], withStatus: boolean): Statement {
  const [one] = rows;
  if (!one || rows.length > 1) {
    return sql`
      SELECT id::text, status FROM outdeck.enqueue_many(ARRAY(
        SELECT (topic, payload, key, tenant, headers::jsonb, send_at, idempotency_key, job::jsonb, caused_by, replace)::outdeck.event
        FROM json_to_recordset(${JSON.stringify(rows)}::text::json) AS event (
          topic text, payload text, key text, tenant text, headers text, send_at timestamptz, idempotency_key text,
          job text, caused_by uuid, replace boolean)))`;
  }
  if (withStatus || one.job || one.caused_by || one.replace) {
    return sql`SELECT id::text, status FROM outdeck.enqueue_with_status(${one.topic}::text, ${one.payload}::text, ${one.key}::text,
      ${one.tenant}::text, ${one.headers}::text::jsonb, ${one.send_at}::text::timestamptz, ${one.idempotency_key}::text,
      ${one.job ?? null}::text::jsonb, ${one.caused_by ?? null}::text::uuid, ${one.replace ?? null}::text::boolean)`;
  }
  // Postgres plans the statement anew each time, and these casts are a good part of that work.
  if (!one.headers && !one.send_at && !one.idempotency_key)
    return sql`SELECT outdeck.enqueue(${one.topic}::text, ${one.payload}::text, ${one.key}::text, ${one.tenant}::text)::text AS id`;
  return sql`SELECT outdeck.enqueue(${one.topic}::text, ${one.payload}::text, ${one.key}::text, ${one.tenant}::text,
    ${one.headers}::text::jsonb, ${one.send_at}::text::timestamptz, ${one.idempotency_key}::text)::text AS id`;
}

/** Reads the arguments at once, before the caller can change them. A bad one throws only when the result is used. */
function readNow(read: () => Change): () => Change {
  try {
    const change = read();
    return () => change;
  } catch (error) {
    return () => {
      throw error;
    };
  }
}

/** Runs a change in the caller's transaction, and refuses a client that has none. */
export function write<Row, Result>(
  caller: string,
  client: Client,
  readArguments: () => Change,
  pick: (rows: Row[]) => Result,
): Promise<Result> {
  const read = readNow(readArguments);
  // A caller who does not wait, as in a Promise.all that fails, may send ROLLBACK next, and a statement sent after that
  // would commit by itself. So it is sent before the first await, or else tied to the transaction that was open now.
  // Prisma refuses a late statement itself.
  const send = async (tx: Client): Promise<Result> => {
    const { statement, rowCount, checks } = read();
    refuseAutocommit(tx, caller);
    const extensions = isPrisma(tx) ? checkExtensions(tx, caller) : undefined;
    const waits = extensions ? [extensions, ...checks] : checks;
    const mustWait = waits.length > 0 || hidesItsStatus(tx);
    const [mark] = mustWait ? await Promise.all([isPrisma(client) ? null : markTransaction(tx), ...waits]) : [];
    const rows = await run<Row>(tx, mark ? onlyAfter(mark, statement) : statement).catch((error: unknown) => {
      throw explainMissing(error, 'This database has no outbox yet, or an older one. Run `outdeck migrate` on it.');
    });
    if (mark && rows.length < rowCount) refuseEnded(caller);
    return pick(rows);
  };
  return isPrismaRoot(client) ? arrayStep(caller, client, send) : send(client);
}

function enqueueing(events: readonly OutboxEvent[], options: WithStatus | undefined): Change {
  const { rows, checks } = readEvents(events);
  const withStatus = Boolean(options?.withStatus);
  return { statement: enqueueStatement(rows, withStatus), rowCount: rows.length, checks };
}

function resultsOf(rows: EmitResult[], options: WithStatus | undefined): (string | EmitResult)[] {
  return rows.map(({ id, status }) => (options?.withStatus ? { id, status } : id));
}

/**
 * Writes an event in your transaction, with one statement, and gives its id.
 * With the root Prisma client it works only as an element of `prisma.$transaction([...])`.
 */
export function emit<Of extends Topic | string>(
  prisma: PrismaRoot,
  event: OutboxEvent<Of>,
  options: WithStatus,
): ArrayStep<EmitResult>;
export function emit<Of extends Topic | string>(
  tx: Client,
  event: OutboxEvent<Of>,
  options: WithStatus,
): Promise<EmitResult>;
export function emit<Of extends Topic | string>(prisma: PrismaRoot, event: OutboxEvent<Of>): ArrayStep<string>;
export function emit<Of extends Topic | string>(tx: Client, event: OutboxEvent<Of>): Promise<string>;
export function emit(client: Client, event: OutboxEvent, options?: WithStatus): Promise<unknown> {
  const pick = (rows: EmitResult[]): unknown => resultsOf(rows, options)[0];
  return write('emit', client, () => enqueueing([event], options), pick);
}

/** Like `emit` for many events, still with one statement. The events and their ids keep the array's order. */
export function emitMany<const Topics extends readonly (Topic | string)[]>(
  prisma: PrismaRoot,
  events: Events<Topics>,
  options: WithStatus,
): ArrayStep<EmitResult[]>;
export function emitMany<const Topics extends readonly (Topic | string)[]>(
  tx: Client,
  events: Events<Topics>,
  options: WithStatus,
): Promise<EmitResult[]>;
export function emitMany<const Topics extends readonly (Topic | string)[]>(
  prisma: PrismaRoot,
  events: Events<Topics>,
): ArrayStep<string[]>;
export function emitMany<const Topics extends readonly (Topic | string)[]>(
  tx: Client,
  events: Events<Topics>,
): Promise<string[]>;
export function emitMany(client: Client, events: readonly OutboxEvent[], options?: WithStatus): Promise<unknown[]> {
  const pick = (rows: EmitResult[]): unknown[] => resultsOf(rows, options);
  return write('emitMany', client, () => enqueueing(events, options), pick);
}
