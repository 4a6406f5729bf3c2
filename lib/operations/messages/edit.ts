import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { OutdeckError } from '@/lib/domain/errors';
import { formatCount } from '@/lib/domain/format';
import { messageIdShape } from '@/lib/domain/messages';
import { editResultShape, runReasonShape } from '@/lib/domain/runs';
import { textShape } from '@/lib/domain/text';
import { countBlockedBehind, type Editable, jsonProblem, readEditable, replacePayload } from '@/lib/store/actions/edit';
import { recordAudit } from '@/lib/store/audit';
import type { Queryable } from '@/lib/store/database';
import { outboxInput, outboxOperation } from '../operation';
import type { Outbox } from '../outbox';
import { canAskRedis, withLanes } from '../relay/lanes';
import { clearJobs, refuseWithoutRedis } from '../runs/actions/action';
import { act } from '../runs/start';

/** The outbox's own limit is checked once it is known. */
const MAX_PAYLOAD_LENGTH = 256 * 1024 * 1024;

const editInput = z.strictObject({
  ...outboxInput,
  id: messageIdShape,
  payload: textShape(MAX_PAYLOAD_LENGTH).describe('JSON text, which is kept exactly'),
  delivery: z
    .string()
    .regex(/^\d{1,18}$/, "Pass the message's delivery number, unchanged.")
    .optional()
    .describe('The delivery number that the message had when you read it. Only a dry run, which gives it, needs none'),
  reason: runReasonShape,
  dryRun: z.boolean().optional().describe('Only check the edit'),
});
type Edit = z.infer<typeof editInput>;

async function requireEditable(db: Queryable, { id, payload, delivery }: Edit): Promise<Editable> {
  const message = await readEditable(db, id, payload);
  const conflict = (text: string): OutdeckError => new OutdeckError('CONFLICT', `Message ${id} ${text}`);
  if (message.place === 'gone') throw new OutdeckError('NOT_FOUND', `There is no message ${id}.`);
  if (message.place === 'sent') throw conflict('has been sent, so it can no longer be edited.');
  if (message.isCancelled) throw conflict('was cancelled by the application, and will never be sent.');
  if (message.place === 'discarded') throw conflict('is discarded. Restore it, then edit it.');
  if (delivery !== undefined && message.delivery !== delivery)
    throw conflict(`was changed by ${message.lastActor ?? 'someone else'} after you read it. Look at it again.`);
  const size = Buffer.byteLength(payload);
  if (size > message.maxBytes)
    throw new OutdeckError('TOO_LARGE', `The payload is ${size} bytes, over the limit of ${message.maxBytes} bytes.`);
  return message;
}

function applyEdit(outbox: Outbox, actor: Actor, input: Edit, queue: string): Promise<Editable> {
  const { id, reason } = input;
  return withLanes(outbox, [queue], async ({ tx, redisAsked }) => {
    if (!redisAsked) throw refuseWithoutRedis('An edit');
    const message = await requireEditable(tx, input);
    if (message.queue !== queue) throw new OutdeckError('CONFLICT', `Message ${id} has just moved to another queue.`);
    const uncleared = (
      await clearJobs({ outbox, tx, redisAsked }, 'failed', message.place === 'consumer' ? [id] : [])
    ).get(id);
    if (uncleared === 'redis-unavailable') throw refuseWithoutRedis('An edit');
    if (uncleared) throw new OutdeckError('CONFLICT', `The job of message ${id} was already retried in BullMQ.`);

    const delivery = await replacePayload(tx, id, input.payload, { actor: actor.name, reason: reason || null });
    await recordAudit(tx, actor, { action: 'messages.edit', target: `id:${id}`, reason, detail: { delivery } });
    return { ...message, delivery };
  });
}

export const edit = outboxOperation('admin')
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/messages/{id}/edit',
    summary: "Replace an undelivered message's payload and retry it. Its history keeps the original",
    tags: ['Messages'],
  })
  .input(editInput)
  .output(editResultShape)
  .handler(async ({ input, context }) => {
    const { id, reason } = input;
    if (input.delivery === undefined && !input.dryRun)
      throw new OutdeckError('BAD_INPUT', "Pass the message's delivery number, so that nobody's edit is overwritten.");
    const { db } = context.outbox;
    const found = await requireEditable(db, input);
    const problem = await jsonProblem(db, input.payload);
    if (problem) throw new OutdeckError('BAD_INPUT', problem);
    const unchanged = { id, edited: false, delivery: found.delivery, released: 0, retry: null };
    if (found.samePayload) return { ...unchanged, summary: 'Nothing was changed: the payload is the same.' };
    if (input.dryRun && !(await canAskRedis(context.outbox))) throw refuseWithoutRedis('An edit');
    if (input.dryRun) {
      const released = await countBlockedBehind(db, id);
      const along = released > 0 ? `, and ${formatCount(released)} blocked behind it will be sent too` : '';
      return { ...unchanged, released, summary: `The payload of message ${id} will be replaced${along}.` };
    }

    const { place, delivery } = await applyEdit(context.outbox, context.actor, input, found.queue);
    const edited = { id, edited: true, delivery, released: 0, retry: null };
    if (place === 'ready') return { ...edited, summary: `Message ${id} was edited, and is due.` };
    if (place === 'queued') return { ...edited, summary: `Message ${id} was edited, and keeps its place in line.` };
    if (place === 'scheduled') return { ...edited, summary: `Message ${id} was edited, and keeps its time.` };
    const retry = await act(context, 'retry', { ids: [id], reason });
    const sequel = retry.changed > 0 ? ' and retried.' : `, but not retried: ${retry.skipped[0]?.message}`;
    const released = retry.effects.find(({ code }) => code === 'released')?.count ?? 0;
    return { ...edited, retry, released, summary: `Message ${id} was edited${sequel}` };
  });
