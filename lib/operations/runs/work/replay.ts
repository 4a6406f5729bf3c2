import { insertReplays } from '@/lib/store/actions/replay';
import { idsOf, type Verb } from './chunk';

/** Fewer are added only where a purge has just deleted some, and the totals need their number, not their names. */
export const replayChunk: Verb = async ({ tx, run }, messages) =>
  idsOf(messages).slice(0, await insertReplays(tx, run, idsOf(messages)));
