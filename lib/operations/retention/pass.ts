import { pruneBookkeeping, pruneWindow, retentionScopes } from '@/lib/store/retention/expired';
import { recordPass } from '@/lib/store/retention/policy';
import type { Outbox } from '../outbox';

export interface PassTotals {
  deleted: number;
  keptUnsettled: number;
}

export interface PassOptions {
  /** Replaces every retention period for this pass. */
  keepSeconds?: number | undefined;
  dryRun?: boolean | undefined;
}

/** One retention pass, in small transactions. It yields its totals so far after each. */
export async function* retentionPass(
  { db }: Outbox,
  { keepSeconds, dryRun = false }: PassOptions = {},
): AsyncGenerator<PassTotals> {
  const totals: PassTotals = { deleted: 0, keptUnsettled: 0 };
  const scopes = keepSeconds === undefined ? await retentionScopes(db) : [{ topic: null, keepSeconds }];
  for (const scope of scopes) {
    for (let after: string | null = '0'; after !== null; ) {
      const { deleted, unsettled, next } = await pruneWindow(db, scope, after, dryRun);
      totals.deleted += deleted;
      totals.keptUnsettled += unsettled;
      after = next;
      yield totals;
    }
  }
  if (dryRun) return;
  while (await pruneBookkeeping(db)) yield totals;
  await recordPass(db, totals.deleted);
}
