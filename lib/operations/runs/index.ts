import { z } from 'zod';
import { cursorShape, pageSizeShape } from '@/lib/domain/messages';
import { runShape } from '@/lib/domain/runs';
import { finishedRuns, runsWithStatus } from '@/lib/store/runs/records';
import { outboxInput, outboxOperation } from '../operation';
import { cancel, pause, resume } from './control';
import { start } from './start';
import { describeRun, requireRun, runInput, viewRun } from './view';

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
