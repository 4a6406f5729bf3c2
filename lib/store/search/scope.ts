import sql from 'sql-template-tag';
import type { Masks } from '@/lib/domain/payloads/mask';
import { type Clock, selectClock } from '../clock';
import type { Database, Queryable, Transaction } from '../database';

/** One reader's view of the outbox at one moment. */
export interface Scope extends Clock {
  db: Queryable;
  masks: Masks;
}

/**
 * Statistics are stalest during an incident, when a table has just filled or emptied. So every search
 * statement asks for an order that only one index has, and these settings leave Postgres no other plan.
 */
const UNWANTED_PLANS = ['enable_seqscan', 'enable_bitmapscan', 'enable_sort', 'enable_incremental_sort', 'jit'];
const PIN_PLANS = UNWANTED_PLANS.map((setting) => `SET LOCAL ${setting} = off;`).join(' ');

async function openScope(tx: Transaction, masks: Masks, preamble: string): Promise<Scope> {
  const [clock] = await tx.script<Clock>(`${preamble} ${selectClock.text}`);
  if (!clock) throw new Error('Postgres did not tell the time.');
  return { db: tx, masks, ...clock };
}

/** Runs reads on one snapshot, so that a message on the move is seen exactly once. */
export function searching<Result>(
  db: Database,
  masks: Masks,
  work: (scope: Scope) => Promise<Result>,
): Promise<Result> {
  return db.session(async (tx) => {
    const result = await work(
      await openScope(tx, masks, `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; ${PIN_PLANS}`),
    );
    await tx.script('COMMIT');
    return result;
  });
}

/** Runs reads inside a caller's transaction. Between two results, the caller has its own planner settings back. */
export async function* searchingIn<Result>(
  tx: Transaction,
  masks: Masks,
  work: (scope: Scope) => AsyncIterable<Result>,
): AsyncGenerator<Result> {
  const own = await tx.query<{ restore: string }>(sql`
    SELECT format('SET LOCAL %s = %s;', name, current_setting(name)) AS restore FROM unnest(${UNWANTED_PLANS}::text[]) name`);
  const restore = own.map((setting) => setting.restore).join(' ');
  for await (const result of work(await openScope(tx, masks, PIN_PLANS))) {
    await tx.script(restore);
    yield result;
    await tx.script(PIN_PLANS);
  }
  await tx.script(restore);
}

/** Makes a read happen once per scope, however many plans need it. */
export function oncePerScope<Result>(read: (scope: Scope) => Promise<Result>): (scope: Scope) => Promise<Result> {
  const results = new WeakMap<Scope, Promise<Result>>();
  return (scope) => {
    const result = results.get(scope) ?? read(scope);
    results.set(scope, result);
    return result;
  };
}
