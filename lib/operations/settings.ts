import { z } from 'zod';
import { durationShape } from '@/lib/domain/durations';
import { recordAudit } from '@/lib/store/audit';
import { readOutboxSettings, updateOutboxSettings } from '@/lib/store/outbox-settings';
import { outboxInput, outboxOperation } from './operation';

const path = '/outboxes/{outbox}/settings';
const tags = ['Settings'];
const MAX_PAYLOAD_BYTES = 64 << 20;

const seconds = durationShape.transform((milliseconds) => Math.ceil(milliseconds / 1000)).optional();
const settingsShape = z.object({
  maxPayloadBytes: z.number(),
  idempotencySeconds: z.number(),
  overdueSeconds: z.number(),
  completedJobSeconds: z.number(),
});

const get = outboxOperation('viewer')
  .route({ method: 'GET', path, summary: "Read the settings that are kept in the outbox's database", tags })
  .input(z.object(outboxInput))
  .output(settingsShape)
  .handler(({ context: { outbox } }) => readOutboxSettings(outbox.db));

const set = outboxOperation('admin')
  .route({ method: 'PATCH', path, summary: 'Change some of those settings', tags })
  .input(
    z.object({
      ...outboxInput,
      maxPayloadBytes: z.int().min(1).max(MAX_PAYLOAD_BYTES).optional(),
      idempotencyWindow: seconds,
      overdueAfter: seconds,
      keepCompletedJobs: seconds,
    }),
  )
  .output(settingsShape)
  .handler(({ input, context: { outbox, actor } }) =>
    outbox.db.transaction(async (tx) => {
      const change = {
        maxPayloadBytes: input.maxPayloadBytes,
        idempotencySeconds: input.idempotencyWindow,
        overdueSeconds: input.overdueAfter,
        completedJobSeconds: input.keepCompletedJobs,
      };
      await updateOutboxSettings(tx, change);
      await recordAudit(tx, actor, { action: 'settings.set', target: outbox.name, detail: change });
      return readOutboxSettings(tx);
    }),
  );

export const settings = { get, set };
