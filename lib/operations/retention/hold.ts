import { z } from 'zod';
import { durationShape } from '@/lib/domain/durations';
import { OutdeckError } from '@/lib/domain/errors';
import { retentionShape } from '@/lib/domain/retention';
import { textShape } from '@/lib/domain/text';
import { recordAudit } from '@/lib/store/audit';
import { endHold, readRetention, startHold } from '@/lib/store/retention/policy';
import { outboxInput, outboxOperation } from '../operation';

const path = '/outboxes/{outbox}/retention/hold';
const tags = ['Retention'];

export const hold = outboxOperation('admin')
  .route({ method: 'PUT', path, summary: 'Stop retention, as during an incident', tags })
  .input(z.object({ ...outboxInput, reason: textShape(1_000).trim().optional(), for: durationShape.optional() }))
  .output(retentionShape)
  .handler(({ input, context: { outbox, actor } }) =>
    outbox.db.transaction(async (tx) => {
      await startHold(tx, actor.name, input.reason, input.for);
      await recordAudit(tx, actor, { action: 'retention.hold', target: 'all topics', reason: input.reason });
      return readRetention(tx);
    }),
  );

export const release = outboxOperation('admin')
  .route({ method: 'DELETE', path, summary: 'Let retention go on', tags })
  .input(z.object(outboxInput))
  .output(retentionShape)
  .handler(({ context: { outbox, actor } }) =>
    outbox.db.transaction(async (tx) => {
      if (!(await endHold(tx))) throw new OutdeckError('CONFLICT', 'Retention is not on hold.');
      await recordAudit(tx, actor, { action: 'retention.release', target: 'all topics' });
      return readRetention(tx);
    }),
  );
