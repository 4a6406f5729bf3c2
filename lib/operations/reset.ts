import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { isProduction, type ResetTotals, resetShape } from '@/lib/domain/reset';
import { reasonShape } from '@/lib/domain/text';
import { deleteJobs, type KeyedJob } from '@/lib/queue/delete-jobs';
import { removeReceipt } from '@/lib/queue/relay/receipts';
import { recordAudit } from '@/lib/store/audit';
import { isLockTimeout, type Transaction } from '@/lib/store/database';
import { workerEnvironments } from '@/lib/store/health/workers';
import { readBinding } from '@/lib/store/relay/binding';
import type { Lane } from '@/lib/store/relay/lanes';
import { deleteLanesAndRuns, emptyTables, jobsOfQueue } from '@/lib/store/reset';
import { outboxInput, outboxOperation } from './operation';
import type { Outbox } from './outbox';
import { requireOwnRedis } from './relay/binding';
import { refuseBesideCopy } from './relay/copies';
import { keepHoldsOut } from './retention/hold';

/** A handler that is still running would write into the next test, so it gets this long to end. */
const WAIT_FOR_JOBS_MS = 1_000;
const LOOK_AGAIN_MS = 20;
const WAIT_FOR_LOCKS_MS = 10_000;

/** Jobs are found by their messages, so other producers' jobs stay. */
async function emptyQueues(
  { redis }: Outbox,
  tx: Transaction,
  lanes: Lane[],
): Promise<Pick<ResetTotals, 'jobs' | 'interruptedJobs'>> {
  const totals = { jobs: 0, interruptedJobs: 0 };
  const left: { lane: Lane; running: KeyedJob[] }[] = [];
  async function remove(lane: Lane, jobs: KeyedJob[], interrupt = false): Promise<KeyedJob[]> {
    const { deleted, running } = await deleteJobs(redis, lane, jobs, { interrupt });
    totals.jobs += deleted;
    return running;
  }

  for (const lane of lanes) {
    const running: KeyedJob[] = [];
    for await (const jobs of jobsOfQueue(tx, lane.queue)) running.push(...(await remove(lane, jobs)));
    left.push({ lane, running });
  }
  const deadline = performance.now() + WAIT_FOR_JOBS_MS;
  for (let { lane, running } of left) {
    while (running.length > 0 && performance.now() < deadline) {
      await sleep(LOOK_AGAIN_MS);
      running = await remove(lane, running);
    }
    totals.interruptedJobs += (await remove(lane, running, true)).length;
    await removeReceipt(redis, lane).catch((error: unknown) => {
      if (lane.batchCounter > 0 || !isOutdeckError(error, 'QUEUE_REFUSED')) throw error;
    });
  }
  return totals;
}

/** The workers count too, because a laptop that has production's URLs seldom has its label. */
async function refuseInProduction({ db, environment }: Outbox): Promise<void> {
  const refuse = (why: string): never => {
    throw new OutdeckError('CONFLICT', `A reset is for development and tests, and ${why}. Nothing was deleted.`);
  };
  if (isProduction(environment)) refuse(`this outbox's environment is ${environment}`);
  const theirs = (await workerEnvironments(db)).find(isProduction);
  if (theirs) refuse(`a worker of the outbox at ${db.address} has the environment ${theirs}`);
}

/** Empties an outbox and keeps its configuration. Workers, producers and consumers may be running. */
export async function resetOutbox(
  outbox: Outbox,
  actor: Actor,
  { reason }: { reason?: string | undefined } = {},
): Promise<ResetTotals> {
  await refuseInProduction(outbox);
  if ((await readBinding(outbox.db)).marker !== null) await refuseBesideCopy(outbox, 'a reset');
  for (const deadline = performance.now() + WAIT_FOR_LOCKS_MS; performance.now() < deadline; ) {
    try {
      return await outbox.db.transaction(async (tx) => {
        await keepHoldsOut(tx, 'Nothing was deleted.');
        // An outbox that has never relayed has no marker, and needs no Redis.
        const lanes = (await deleteLanesAndRuns(tx)).filter(({ marker }) => marker !== null);
        if (lanes.length > 0) await requireOwnRedis(outbox);
        const jobs = await emptyQueues(outbox, tx, lanes);
        const totals = { ...(await emptyTables(tx)), ...jobs };
        await recordAudit(tx, actor, { action: 'outbox.reset', target: outbox.name, reason, detail: totals });
        return totals;
      });
    } catch (error) {
      if (!isLockTimeout(error)) throw error;
    }
  }
  throw new OutdeckError(
    'CONFLICT',
    'The outbox was not emptied, because an open transaction has locked part of it. Find that in pg_stat_activity, and try again once it has ended.',
  );
}

export const reset = outboxOperation('admin')
  .route({
    method: 'POST',
    path: '/outboxes/{outbox}/reset',
    summary: 'Empty the outbox and keep its configuration, for development and tests',
    tags: ['Retention'],
  })
  .input(
    z.strictObject({
      ...outboxInput,
      confirm: z.literal(true, 'must be true, because a reset deletes every message'),
      reason: reasonShape.optional(),
    }),
  )
  .output(resetShape)
  .handler(({ input, context: { outbox, actor } }) => resetOutbox(outbox, actor, input));
