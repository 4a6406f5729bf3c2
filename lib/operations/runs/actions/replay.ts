import type { Slice } from '@/lib/store/actions/chunks';
import { insertReplays } from '@/lib/store/actions/replay';
import type { RunRecord } from '@/lib/store/actions/runs';
import type { Transaction } from '@/lib/store/database';

/** Fewer are added only where some are no longer sent, and the totals need their number, not their names. */
export async function replayChunk(tx: Transaction, run: RunRecord, { ids }: Slice): Promise<string[]> {
  return ids.slice(0, await insertReplays(tx, run, ids));
}
