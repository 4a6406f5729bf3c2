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
import { sql } from './statement.js';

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

/** Two statements get the same id only if they run in one transaction. */
export async function transactionId(client: Client): Promise<string> {
  const [row] = await run<{ id: string }>(client, sql`SELECT pg_current_xact_id()::text AS id`);
  return row?.id ?? '';
}

export async function requireTransaction(client: Client, caller: string): Promise<void> {
  refuseAutocommit(client, caller);
  if (isPrisma(client)) await checkExtensions(client, caller);
  if (!hidesItsStatus(client)) return;
  const first = await transactionId(client);
  if ((await transactionId(client)) !== first) refuseEnded(caller);
}
