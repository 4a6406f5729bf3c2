import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { configShape } from '@/lib/domain/outbox-settings';
import { requireUnchanged, SEEN_HELP } from '@/lib/domain/seen';
import { reasonShape } from '@/lib/domain/text';
import { recordAudit } from '@/lib/store/audit';
import type { Transaction } from '@/lib/store/database';
import { lockSettings, type OutboxSettings, readOutboxSettings, updateOutboxSettings } from '@/lib/store/settings';
import { outboxInput, outboxOperation } from './operation';

const path = '/outboxes/{outbox}/settings';
const tags = ['Settings'];

const settingsShape = z.object({
  maxPayloadBytes: z.number(),
  idempotencySeconds: z.number(),
  overdueSeconds: z.number(),
  completedJobSeconds: z.number(),
});

const changeShape = z.object({
  ...outboxInput,
  ...configShape.shape,
  reason: reasonShape.optional(),
  seen: settingsShape.partial().optional().describe(SEEN_HELP),
});

export async function changeSettings(
  tx: Transaction,
  actor: Actor,
  change: z.output<typeof changeShape>,
): Promise<OutboxSettings> {
  await lockSettings(tx, 'settings');
  const current = await readOutboxSettings(tx);
  requireUnchanged({ ...current, ...change.seen }, current, 'Someone changed this setting meanwhile.');
  const detail = {
    maxPayloadBytes: change.maxPayloadBytes,
    idempotencySeconds: change.idempotencyWindow,
    overdueSeconds: change.overdueAfter,
    completedJobSeconds: change.keepCompletedJobs,
  };
  await recordAudit(tx, actor, { action: 'settings.set', target: change.outbox, reason: change.reason, detail });
  return updateOutboxSettings(tx, detail);
}

const get = outboxOperation('viewer')
  .route({ method: 'GET', path, summary: "Read the settings that are kept in the outbox's database", tags })
  .input(z.object(outboxInput))
  .output(settingsShape)
  .handler(({ context: { outbox } }) => readOutboxSettings(outbox.db));

const set = outboxOperation('admin')
  .route({ method: 'PATCH', path, summary: 'Change some of those settings', tags })
  .input(changeShape)
  .output(settingsShape)
  .handler(({ input, context: { outbox, actor } }) => outbox.db.transaction((tx) => changeSettings(tx, actor, input)));

export const settings = { get, set };
