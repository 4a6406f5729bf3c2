import { z } from 'zod';
import { isOutdeckError } from '@/lib/domain/errors';
import { textShape } from '@/lib/domain/text';
import { recordAudit } from '@/lib/store/audit';
import { readBinding, rebind } from '@/lib/store/relay/binding';
import { outboxInput, outboxOperation } from '../operation';
import { describeBinding, namesOfRedis, requireOwnRedis } from './binding';

const confirmMove = outboxOperation('operator')
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/confirm-move',
    summary: "Make this process's Redis and prefix the outbox's own. Unsettled messages are sent again there",
    tags: ['Workers'],
  })
  .input(z.object({ ...outboxInput, reason: textShape(1_000).optional(), dryRun: z.boolean().optional() }))
  .output(z.object({ isMove: z.boolean(), from: z.string().nullable(), to: z.string() }))
  .handler(async ({ input: { reason, dryRun }, context: { outbox, actor } }) => {
    const isMove = await requireOwnRedis(outbox).then(
      () => false,
      (error: unknown) => {
        if (isOutdeckError(error, 'REDIS_MOVED')) return true;
        throw error;
      },
    );
    const binding = await readBinding(outbox.db);
    const target = { addresses: await namesOfRedis(outbox), prefix: outbox.redis.prefix };
    const move = { isMove, from: binding.marker && describeBinding(binding), to: describeBinding(target) };
    if (!isMove || dryRun) return move;
    await outbox.db.transaction(async (tx) => {
      await rebind(tx, target.prefix, target.addresses);
      await recordAudit(tx, actor, { action: 'redis.move', target: move.to, reason, detail: { from: move.from } });
    });
    return move;
  });

export const relay = { confirmMove };
