import type { PassTotals } from '@/lib/domain/retention';
import type { Database } from '@/lib/store/database';
import { type PruneOptions, pruneBookkeeping, pruneWindow, type Scope } from '@/lib/store/retention/expired';
import { readPolicy, recordPass } from '@/lib/store/retention/policy';
import { deleteRetiredRoutes, storedTopics } from '@/lib/store/routes';
import type { Outbox } from '../outbox';

interface PassOptions extends PruneOptions {
  /** Takes the place of every period in the policy. */
  keepSeconds?: number | undefined;
}

/** Work in small transactions. It yields after each, so that its caller can rest or stop. */
type Pass = AsyncGenerator<void, PassTotals>;

export async function* pruneScopes(db: Database, scopes: Scope[], options: PruneOptions): Pass {
  const totals: PassTotals = { deleted: 0, keptUnsettled: 0 };
  for (const scope of scopes) {
    for (let after: string | null = '0'; after !== null; ) {
      const { deleted, keptUnsettled, keptLocked, next } = await pruneWindow(db, { ...options, ...scope, after });
      totals.deleted += deleted;
      totals.keptUnsettled += keptUnsettled;
      if (keptLocked > 0) totals.keptLocked = (totals.keptLocked ?? 0) + keptLocked;
      after = next;
      yield;
    }
  }
  return totals;
}

/** One retention pass. Topics are taken one by one only where rules give them different periods. */
export async function* retentionPass({ db }: Outbox, { keepSeconds, ...options }: PassOptions = {}): Pass {
  const isByTopic = keepSeconds === undefined && (await readPolicy(db)).rules.length > 0;
  const scopes = isByTopic ? (await storedTopics(db)).map((topic) => ({ topic })) : [{ topic: null, keepSeconds }];
  const totals = yield* pruneScopes(db, scopes, options);
  if (options.dryRun) return totals;
  while (await pruneBookkeeping(db)) yield;
  await deleteRetiredRoutes(db);
  await recordPass(db, totals.deleted);
  return totals;
}

export async function finish(pass: Pass): Promise<PassTotals> {
  for (;;) {
    const { done, value } = await pass.next();
    if (done) return value;
  }
}
