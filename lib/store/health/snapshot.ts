import type { Database, Queryable } from '../database';

/**
 * Reads from one snapshot, so that a message that moves meanwhile is counted once. Every statement here follows an
 * index to a limit. Stale statistics would tempt the planner to read and sort all of `ready`, or to compile the plan.
 */
export function inSnapshot<Result>(db: Database, read: (tx: Queryable) => Promise<Result>): Promise<Result> {
  return db.session(async (tx) => {
    await tx.script(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = '10s';
      SET LOCAL jit = off; SET LOCAL enable_sort = off`);
    const result = await read(tx);
    await tx.script('COMMIT');
    return result;
  });
}
