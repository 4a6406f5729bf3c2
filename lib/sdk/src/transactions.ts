import {
  type Client,
  isAdapter,
  isLibrary,
  isPg,
  isPgPool,
  isPrisma,
  isPrismaRoot,
  type PgLike,
  run,
} from './clients.js';
import { OutdeckSdkError } from './errors.js';
import { checkExtensions } from './prisma-extensions.js';
import { joined, type Statement, sql } from './statement.js';

function refuse(caller: string, found: string, fix: string): never {
  throw new OutdeckSdkError(
    'NOT_IN_TRANSACTION',
    `${caller} was given ${found}, so its write would not commit together with your data. Nothing was written. ${fix}`,
  );
}

export function refuseEnded(caller: string): never {
  refuse(
    caller,
    'a transaction that has ended or has not begun',
    `Await the call before the transaction ends. With pg, await client.query('BEGIN') first.`,
  );
}

/** The transaction objects of inbox handlers that have returned. Their connections may serve other jobs by now. */
export const endedTransactions = new WeakSet<object>();

/**
 * Whether only Postgres can say that the next statement will run in the transaction. Older releases of pg do not keep
 * its status. On a busy client the status is out of date, because the statement on its way may be a ROLLBACK.
 */
export function hidesItsStatus(client: Client): boolean {
  if (isLibrary(client)) return client.hidesItsStatus();
  return isPg(client) && (!client.getTransactionStatus || client.readyForQuery === false);
}

export function pgSaysNoTransaction(client: PgLike): boolean {
  return client.getTransactionStatus !== undefined && !['T', 'E'].includes(client.getTransactionStatus() ?? 'I');
}

/** Refuses, without waiting, a client that says that its statement would commit apart from the caller's other writes. */
export function refuseAutocommit(client: Client, caller: string): void {
  if (isPrisma(client)) {
    if (!isPrismaRoot(client)) return;
    refuse(
      caller,
      'the root Prisma client',
      `Pass the transaction: prisma.$transaction(async (tx) => ${caller}(tx, …)).`,
    );
  } else if (isLibrary(client)) {
    if (client.isRoot)
      refuse(caller, `the root ${client.library} client`, `Pass the transaction: ${client.example(caller)}.`);
    if (client.hasEnded()) {
      const found = `a ${client.library} transaction that has ended or has not begun`;
      refuse(caller, found, `Await the call before the transaction ends: ${client.example(caller)}.`);
    }
  } else if (isAdapter(client)) {
    if (!client.inTransaction)
      refuse(caller, 'a connection that is not in a transaction', 'Pass the transaction object.');
  } else if (isPgPool(client)) {
    refuse(caller, 'a pg pool', `Take a client with pool.connect(), await client.query('BEGIN') and pass that client.`);
  } else if (isPg(client) && pgSaysNoTransaction(client)) {
    refuse(caller, 'a pg client that is not in a transaction', `Await client.query('BEGIN') first.`);
  }
}

/** A point in a transaction. Two marks have the same `id` only if they were made in one transaction. */
interface Mark {
  id: string;
  /** How many marks the transaction has. A rollback to a savepoint takes the count back. */
  count: string;
}

export async function markTransaction(client: Client): Promise<Mark> {
  const [mark] = await run<Mark>(
    client,
    sql`SELECT pg_current_xact_id()::text AS id, set_config('outdeck.marks',
      (concat('0', current_setting('outdeck.marks', true))::bigint + 1)::text, true) AS count`,
  );
  return mark as Mark;
}

/** Makes a SELECT do nothing, and give no row, if the mark's transaction has ended or its savepoint was rolled back. */
export function onlyAfter({ id, count }: Mark, select: Statement): Statement {
  return joined(
    select,
    sql` WHERE pg_current_xact_id()::text = ${id}::text
      AND concat('0', current_setting('outdeck.marks', true))::bigint >= ${count}::text::bigint`,
  );
}

export async function requireTransaction(client: Client, caller: string): Promise<void> {
  refuseAutocommit(client, caller);
  if (isPrisma(client)) await checkExtensions(client, caller);
  if (!hidesItsStatus(client)) return;
  const first = await markTransaction(client);
  if ((await markTransaction(client)).id !== first.id) refuseEnded(caller);
}
