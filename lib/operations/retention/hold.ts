import { OutdeckError } from '@/lib/domain/errors';
import { describeStop } from '@/lib/domain/seen';
import type { Queryable, Transaction } from '@/lib/store/database';
import { readHold } from '@/lib/store/retention/policy';
import { lockSettings } from '@/lib/store/settings';

/** `outcome` is a sentence that says how far the refused work got. */
export async function refuseDuringHold(db: Queryable, outcome: string): Promise<void> {
  const hold = await readHold(db);
  if (!hold) return;
  const advice = 'To end the hold, run: outdeck retention release';
  throw new OutdeckError('CONFLICT', `${describeStop(hold, 'put retention on hold')} ${outcome} ${advice}`);
}

/** Like `refuseDuringHold`, and no hold can begin until the transaction ends. */
export async function keepHoldsOut(tx: Transaction, outcome: string): Promise<void> {
  await lockSettings(tx, 'retention', { shared: true });
  await refuseDuringHold(tx, outcome);
}
