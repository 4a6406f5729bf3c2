import { z } from 'zod';
import { durationShape } from '@/lib/domain/durations';
import { isOutdeckError } from '@/lib/domain/errors';
import { formatDuration, plural } from '@/lib/domain/format';
import { momentShape, passTotalsShape, policyShape } from '@/lib/domain/retention';
import { requireUnchanged, stopShape } from '@/lib/domain/seen';
import { reasonShape } from '@/lib/domain/text';
import { recordAudit } from '@/lib/store/audit';
import { currentMoment } from '@/lib/store/retention/expired';
import { readHold, readPolicy } from '@/lib/store/retention/policy';
import { outboxInput, outboxOperation } from '../operation';
import type { Outbox } from '../outbox';
import { sweepOnce } from '../outcomes/sweep';
import { refuseDuringHold } from './hold';
import { finish, retentionPass } from './pass';

const seenShape = z.object({
  asOf: momentShape,
  periods: z.union([z.number(), policyShape]),
  deleted: z.number(),
});

/** Only settled messages are deleted, and there may be no worker running to settle them. */
async function settleFinishedJobs(outbox: Outbox): Promise<void> {
  try {
    await sweepOnce(outbox);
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
  .input(
    z.object({
      ...outboxInput,
      olderThan: durationShape.optional(),
      dryRun: z.boolean().optional(),
      reason: reasonShape.optional(),
      seen: seenShape.optional().describe('From a dry run. Only the messages that it counted are deleted'),
    }),
  )
  .output(
    passTotalsShape.extend({
      seen: seenShape.optional().describe('Given by a dry run'),
      hold: stopShape.optional().describe('Given by a dry run during a hold'),
    }),
  )
  .handler(async ({ input: { olderThan, dryRun, reason, seen }, context: { outbox, actor } }) => {
    const { db } = outbox;
    const keepSeconds = olderThan === undefined ? undefined : olderThan / 1000;
    const periods = keepSeconds ?? (await readPolicy(db));
    if (!dryRun) await refuseDuringHold(db, 'Nothing was deleted.');
    if (!seen) await settleFinishedJobs(outbox);

    if (dryRun || seen) {
      requireUnchanged(seen?.periods, periods, 'The retention periods are not those that the count used.');
      const asOf = seen?.asOf ?? (await currentMoment(db));
      const counted = await finish(retentionPass(outbox, { keepSeconds, asOf, dryRun: true }));
      const { deleted } = counted;
      if (dryRun) return { ...counted, seen: { asOf, periods, deleted }, hold: (await readHold(db)) ?? undefined };
      // Even as of a fixed moment the count can grow, when a run ends that was keeping messages.
      const news = `${plural(deleted, 'message')} would be deleted now, which is more than was counted.`;
      requireUnchanged(seen?.deleted, Math.max(deleted, seen?.deleted ?? 0), news);
    }

    // The pass is many transactions. Its record comes first, so that a pass that is cut short is on record too.
    const target = olderThan === undefined ? 'by the policy' : `older than ${formatDuration(olderThan)}`;
    await db.transaction((tx) => recordAudit(tx, actor, { action: 'retention.prune', target, reason }));
    const totals = await finish(retentionPass(outbox, { keepSeconds, asOf: seen?.asOf }));
    await refuseDuringHold(db, `The pass stopped after ${plural(totals.deleted, 'message')}.`);
    return totals;
  });
