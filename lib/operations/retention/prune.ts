import { z } from 'zod';
import { durationShape } from '@/lib/domain/durations';
import { isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { recordAudit } from '@/lib/store/audit';
import { readRetention } from '@/lib/store/retention/policy';
import { outboxInput, outboxOperation } from '../operation';
import type { Outbox } from '../outbox';
import { Sweeper } from '../outcomes/sweep';
import { type PassTotals, retentionPass } from './pass';

/** Only settled messages are deleted, and no worker may be running to settle them. */
async function settleWhatCanBe(outbox: Outbox): Promise<void> {
  try {
    for await (const _chunk of new Sweeper(outbox).sweep());
  } catch (error) {
    if (!isOutdeckError(error, 'REDIS_UNAVAILABLE', 'REDIS_MOVED')) throw error;
  }
}

export const prune = outboxOperation('admin')
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/retention/prune',
    summary: 'Run one retention pass now',
    tags: ['Retention'],
  })
  .input(z.object({ ...outboxInput, olderThan: durationShape.optional(), dryRun: z.boolean().optional() }))
  .output(z.object({ deleted: z.number(), keptUnsettled: z.number() }))
  .handler(async ({ input: { olderThan, dryRun }, context: { outbox, actor } }) => {
    const { hold } = await readRetention(outbox.db);
    if (hold) {
      const why = hold.reason ? ` (${hold.reason})` : '';
      throw new OutdeckError(
        'CONFLICT',
        `${hold.by} has put retention on hold${why}. To end the hold, run: outdeck retention release`,
      );
    }
    await settleWhatCanBe(outbox);

    const keepSeconds = olderThan === undefined ? undefined : olderThan / 1000;
    // The pass is many transactions. Its record comes first, so that one cut short is on record too.
    if (!dryRun) {
      const target = keepSeconds === undefined ? 'by the policy' : `older than ${keepSeconds} s`;
      await outbox.db.transaction((tx) => recordAudit(tx, actor, { action: 'retention.prune', target }));
    }
    let totals: PassTotals = { deleted: 0, keptUnsettled: 0 };
    for await (totals of retentionPass(outbox, { keepSeconds, dryRun }));
    return totals;
  });
