import { z } from 'zod';
import { appliedShape } from '@/lib/domain/subscriptions/changes';
import { toYaml } from '@/lib/domain/subscriptions/state';
import { reasonShape } from '@/lib/domain/text';
import { readSubscriptionState } from '@/lib/store/subscriptions';
import { outboxInput, outboxOperation } from '../operation';
import { choiceShape } from '../routes/own-queues';
import { applySubscriptions, lockAllSettings } from './apply';

const path = '/outboxes/{outbox}/subscriptions';
const tags = ['Routes'];

const dump = outboxOperation('viewer')
  .route({ method: 'GET', path, summary: 'Give routes, queue settings, limits, retention and config as YAML', tags })
  .input(z.object(outboxInput))
  .output(z.object({ file: z.string() }))
  .handler(({ context: { outbox } }) =>
    outbox.db.transaction(async (tx) => {
      await lockAllSettings(tx, { shared: true });
      return { file: toYaml(await readSubscriptionState(tx)) };
    }),
  );

const apply = outboxOperation('admin')
  .route({ method: 'POST', path: `${path}/apply`, summary: 'Make them what a file says, in one transaction', tags })
  .input(
    z.strictObject({
      ...outboxInput,
      file: z.string().describe('YAML, as a dump gives it, or the same as JSON text'),
      prune: z.boolean().optional().describe('What the file does not name is deleted, or returns to its default'),
      ...choiceShape.shape,
      dryRun: z.boolean().optional().describe('Only say what would change'),
      seen: z.string().max(100).optional().describe('From a dry run. If anything differs from it, nothing is changed'),
      reason: reasonShape.optional(),
    }),
  )
  .output(appliedShape)
  .handler(({ input, context: { outbox, actor } }) => applySubscriptions(outbox, actor, input));

export const subscriptions = { dump, apply };
