import { z } from 'zod';
import { durationShape } from '@/lib/domain/durations';
import { isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { retentionShape } from '@/lib/domain/retention';
import { textShape, topicPatternShape } from '@/lib/domain/text';
import { recordAudit } from '@/lib/store/audit';
import { deleteRule, endHold, readRetention, setKeep, startHold } from '@/lib/store/retention/policy';
import { outboxInput, outboxOperation } from '../operation';
import type { Outbox } from '../outbox';
import { Sweeper } from '../outcomes/sweep';
import { type PassTotals, retentionPass } from './pass';

const path = '/outboxes/{outbox}/retention';
const tags = ['Retention'];

const get = outboxOperation('viewer')
  .route({ method: 'GET', path, summary: 'Read the retention policy, its last pass and the size of the history', tags })
  .input(z.object(outboxInput))
  .output(retentionShape)
  .handler(({ context: { outbox } }) => readRetention(outbox.db));

const set = outboxOperation('admin')
  .route({ method: 'PUT', path, summary: 'Set how long history is kept, for all topics or for a pattern', tags })
  .input(z.object({ ...outboxInput, keep: durationShape, pattern: topicPatternShape.optional() }))
  .output(retentionShape)
  .handler(({ input: { keep, pattern }, context: { outbox, actor } }) =>
    outbox.db.transaction(async (tx) => {
      const keepSeconds = Math.ceil(keep / 1000);
      await setKeep(tx, pattern, keepSeconds);
      await recordAudit(tx, actor, {
        action: 'retention.set',
        target: pattern ?? 'all topics',
        detail: { keepSeconds },
      });
      return readRetention(tx);
    }),
  );

const unset = outboxOperation('admin')
  .route({ method: 'POST', path: `${path}/unset`, summary: "Remove a pattern's own retention period", tags })
  .input(z.object({ ...outboxInput, pattern: topicPatternShape }))
  .output(retentionShape)
  .handler(({ input: { pattern }, context: { outbox, actor } }) =>
    outbox.db.transaction(async (tx) => {
      if (!(await deleteRule(tx, pattern)))
        throw new OutdeckError('NOT_FOUND', `There is no retention rule for "${pattern}".`);
      await recordAudit(tx, actor, { action: 'retention.unset', target: pattern });
      return readRetention(tx);
    }),
  );

const holdPath = '/outboxes/{outbox}/retention/hold';

const hold = outboxOperation('admin')
  .route({ method: 'PUT', path: holdPath, summary: 'Stop retention, as during an incident', tags })
  .input(z.object({ ...outboxInput, reason: textShape(1_000).trim().optional(), for: durationShape.optional() }))
  .output(retentionShape)
  .handler(({ input, context: { outbox, actor } }) =>
    outbox.db.transaction(async (tx) => {
      await startHold(tx, actor.name, input.reason, input.for);
      await recordAudit(tx, actor, { action: 'retention.hold', target: 'all topics', reason: input.reason });
      return readRetention(tx);
    }),
  );

const release = outboxOperation('admin')
  .route({ method: 'DELETE', path: holdPath, summary: 'Let retention go on', tags })
  .input(z.object(outboxInput))
  .output(retentionShape)
  .handler(({ context: { outbox, actor } }) =>
    outbox.db.transaction(async (tx) => {
      if (!(await endHold(tx))) throw new OutdeckError('CONFLICT', 'Retention is not on hold.');
      await recordAudit(tx, actor, { action: 'retention.release', target: 'all topics' });
      return readRetention(tx);
    }),
  );

/** Only settled messages are deleted, and no worker may be running to settle them. */
async function settleWhatCanBe(outbox: Outbox): Promise<void> {
  try {
    for await (const _chunk of new Sweeper(outbox).sweep());
  } catch (error) {
    if (!isOutdeckError(error, 'REDIS_UNAVAILABLE', 'REDIS_MOVED')) throw error;
  }
}

const prune = outboxOperation('admin')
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

export const retention = { get, set, unset, hold, release, prune };
