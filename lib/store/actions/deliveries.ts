import sql from 'sql-template-tag';
import type { Transaction } from '../database';
import { idArray } from '../fragments';

/** Gives messages whose jobs have failed a new job id. With `once`, the new job gets a single attempt. */
export async function renewDeliveries(tx: Transaction, ids: string[], { once }: { once: boolean }): Promise<void> {
  if (ids.length === 0) return;
  const options = sql`jsonb_build_object('options', coalesce(job -> 'options', '{}') || '{"attempts": 1}')`;
  await tx.query(sql`
    UPDATE outdeck.messages
    SET delivery = nextval('outdeck.deliveries'), job = ${once ? sql`coalesce(job, '{}') || ${options}` : usualJob}
    WHERE id = ANY(${idArray(ids)})`);
}

/** A message's `job` without the single attempt that a retry gave it. */
export const usualJob = sql`
  CASE WHEN delivery > 1 AND job @> '{"options": {"attempts": 1}}' THEN job #- '{options,attempts}' ELSE job END`;
