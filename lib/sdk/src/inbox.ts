import { type ClaimOptions, recordJob } from './inbox-table.js';
import type { JobLike } from './job.js';
import { type Database, type TransactionOf, type TransactionOptions, transactionsOn } from './open-transaction.js';

export interface InboxOptions<Db> extends ClaimOptions {
  /** The consumer's own database: a Prisma client, a pg pool, or a root client in an adapter such as `fromDrizzle`. */
  db: Db;
  transaction?: TransactionOptions;
}

/** The result of a job whose event had already taken effect. */
export interface Skipped {
  skipped: true;
}

/** Wraps a BullMQ processor so that what it writes through `tx` takes effect once per event. */
export function withInbox<Db extends Database, Job extends JobLike, Result>(
  options: InboxOptions<Db>,
  handler: (job: Job, tx: TransactionOf<Db>, token?: string, signal?: AbortSignal) => Promise<Result>,
): (job: Job, token?: string, signal?: AbortSignal) => Promise<Result | Skipped> {
  const inTransaction = transactionsOn(options.db, options.transaction);
  return (job, token, signal) =>
    inTransaction<Result | Skipped>(async (client, tx) =>
      (await recordJob(client, job, options))
        ? handler(job, tx as TransactionOf<Db>, token, signal)
        : { skipped: true },
    );
}
