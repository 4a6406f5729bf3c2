import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { OutdeckError } from '@/lib/domain/errors';
import { cursorShape, pageSizeShape } from '@/lib/domain/messages';
import { reasonShape, runShape, startInput } from '@/lib/domain/runs';
import { unreleasedChunks } from '@/lib/store/actions/chunks';
import { countReplayFailures } from '@/lib/store/actions/pacing';
import { releaseKeysOn } from '@/lib/store/actions/requeue';
import {
  changeStatus,
  deletePreview,
  findRun,
  finishedRuns,
  type RunRecord,
  runsWithStatus,
  type StatusChange,
} from '@/lib/store/actions/runs';
import { recordAudit } from '@/lib/store/audit';
import type { Transaction } from '@/lib/store/database';
import { outboxInput, outboxOperation } from '../operation';
import { withLanes } from '../relay/lanes';
import { start, workInRequest } from './start';
import { describeRun, requireRun, runInput, viewRun } from './view';

const control = (verb: string, summary: string) =>
  outboxOperation('operator').route({
    method: 'POST',
    path: `/outboxes/{outbox}/runs/{id}/${verb}`,
    summary,
    tags: ['Runs'],
  });

interface Request {
  id: string;
  reason?: string | undefined;
}

/** Asking for the status that a run already has is no error, so a double click is harmless. */
async function move(
  tx: Transaction,
  actor: Actor,
  verb: string,
  request: Request,
  change: StatusChange,
): Promise<RunRecord> {
  const { id, reason } = request;
  const moved = await changeStatus(tx, id, change);
  if (moved) {
    const detail = { run: id, changed: moved.changed, ratePerSecond: change.ratePerSecond };
    await recordAudit(tx, actor, { action: `run.${verb}`, target: `run ${id}`, reason, detail });
    return moved;
  }
  const run = await findRun(tx, { id });
  if (run?.status === change.to) return run;
  const standing = run?.status === 'preview' ? 'has not started' : `is ${run?.status ?? 'gone'}`;
  throw new OutdeckError('CONFLICT', `Run ${id} ${standing}, so there is nothing to ${verb}.`);
}

export const pause = control('pause', 'Pause a run')
  .input(z.strictObject({ ...runInput, reason: reasonShape }))
  .output(runShape)
  .handler(async ({ input, context: { outbox, actor } }) => {
    await requireRun(outbox, input.id);
    const change: StatusChange = { from: ['running', 'canary'], to: 'paused', note: `Paused by ${actor.name}.` };
    return describeRun({ outbox, actor }, await outbox.db.transaction((tx) => move(tx, actor, 'pause', input, change)));
  });

export const resume = control('resume', 'Resume a run, or go on after its canary, at a new rate if one is given')
  .input(z.strictObject({ ...runInput, ...startInput }))
  .output(runShape)
  .handler(async ({ input, context: { outbox, actor } }) => {
    const { ratePerSecond } = input;
    const change: StatusChange = {
      from: ratePerSecond ? ['paused', 'canary', 'running'] : ['paused', 'canary'],
      to: 'running',
      acceptedFailures: await countReplayFailures(outbox.db, await requireRun(outbox, input.id)),
      ratePerSecond,
    };
    return workInRequest(
      { outbox, actor },
      await outbox.db.transaction((tx) => move(tx, actor, 'resume', input, change)),
    );
  });

export const cancel = control('cancel', 'Cancel a run, or drop a preview. What is done stays done')
  .input(z.strictObject({ ...runInput, reason: reasonShape }))
  .output(runShape)
  .handler(async ({ input, context: { outbox, actor } }) => {
    const before = await requireRun(outbox, input.id);
    if (await deletePreview(outbox.db, input.id))
      return describeRun({ outbox, actor }, { ...before, status: 'cancelled' });

    const change: StatusChange = { from: ['running', 'paused', 'canary'], to: 'cancelled' };
    const chunks = await unreleasedChunks(outbox.db, before);
    const queues = [...new Set(chunks.flatMap((chunk) => chunk.queues))];
    const end = async (tx: Transaction): Promise<RunRecord> => {
      const run = await move(tx, actor, 'cancel', input, change);
      // Where the run took away what blocked a key, nothing else would release the rest of that key.
      for (const { closedKeys } of chunks) await releaseKeysOn(tx, closedKeys, queues);
      return run;
    };
    const run = await (queues.length > 0 ? withLanes(outbox, queues, ({ tx }) => end(tx)) : outbox.db.transaction(end));
    return describeRun({ outbox, actor }, run);
  });

const list = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/runs',
    summary: 'List runs: those under way, then the finished ones, newest first',
    tags: ['Runs'],
  })
  .input(z.object({ ...outboxInput, limit: pageSizeShape, cursor: cursorShape }))
  .output(z.object({ items: z.array(runShape), nextCursor: z.string().nullable() }))
  .handler(async ({ input: { limit, cursor }, context: { outbox, actor } }) => {
    const live = cursor ? [] : await runsWithStatus(outbox.db, ['running', 'paused', 'canary']);
    const finished = await finishedRuns(outbox.db, cursor || undefined, limit + 1);
    // A run that finishes between the two reads is in both.
    const underWay = live.reverse().filter(({ id }) => !finished.some((run) => run.id === id));
    return {
      items: [...underWay, ...finished.slice(0, limit)].map((run) => viewRun({ outbox, actor }, run)),
      nextCursor: finished.length > limit ? (finished[limit - 1]?.id ?? null) : null,
    };
  });

const get = outboxOperation('viewer')
  .route({ method: 'GET', path: '/outboxes/{outbox}/runs/{id}', summary: "Read a run's progress", tags: ['Runs'] })
  .input(z.object(runInput))
  .output(runShape)
  .handler(async ({ input, context: { outbox, actor } }) =>
    describeRun({ outbox, actor }, await requireRun(outbox, input.id)),
  );

export const runs = { list, get, start, pause, resume, cancel };
