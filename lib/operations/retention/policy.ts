import { z } from 'zod';
import { durationShape } from '@/lib/domain/durations';
import { OutdeckError } from '@/lib/domain/errors';
import { retentionShape } from '@/lib/domain/retention';
import { topicPatternShape } from '@/lib/domain/topic-patterns';
import { recordAudit } from '@/lib/store/audit';
import { deleteRule, readRetention, setKeep } from '@/lib/store/retention/policy';
import { outboxInput, outboxOperation } from '../operation';

const path = '/outboxes/{outbox}/retention';
const tags = ['Retention'];

export const get = outboxOperation('viewer')
  .route({ method: 'GET', path, summary: 'Read the retention policy, its last pass and the size of the history', tags })
  .input(z.object(outboxInput))
  .output(retentionShape)
  .handler(({ context: { outbox } }) => readRetention(outbox.db));

export const set = outboxOperation('admin')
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

export const unset = outboxOperation('admin')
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
