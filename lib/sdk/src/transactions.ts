import { type Client, isAdapter, isPg, isPgPool, isPrisma, isPrismaRoot, run } from './clients.js';
import { OutdeckSdkError } from './errors.js';
import { checkExtensions } from './prisma-extensions.js';
import { sql } from './statement.js';

const BEGIN_FIRST = `Await client.query('BEGIN') first.`;

function refuse(caller: string, found: string, fix: string): never {
  throw new OutdeckSdkError(
    'NOT_IN_TRANSACTION',
    `${caller} was given ${found}, so its write would not commit together with your data. Nothing was written. ${fix}`,
  );
}

export function refuseEnded(caller: string): never {
  refuse(
    caller,
    'a connection that is not in a transaction, or no longer',
    `${BEGIN_FIRST} Await ${caller} before you end it.`,
  );
}

/** Older releases of pg do not keep the transaction's status, so Postgres must be asked. */
export function hidesItsStatus(client: Client): boolean {
  return isPg(client) && !client.getTransactionStatus;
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
  } else if (isAdapter(client)) {
    if (!client.inTransaction)
      refuse(caller, 'a connection that is not in a transaction', 'Pass the transaction object.');
  } else if (isPgPool(client)) {
    refuse(caller, 'a pg pool', `Take a client with pool.connect(), await client.query('BEGIN') and pass that client.`);
  } else if (
    isPg(client) &&
    client.getTransactionStatus &&
    !['T', 'E'].includes(client.getTransactionStatus() ?? 'I')
  ) {
    refuse(caller, 'a pg client that is not in a transaction', BEGIN_FIRST);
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
