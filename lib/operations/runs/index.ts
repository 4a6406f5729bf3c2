import { z } from 'zod';
import type { Actor } from '@/lib/domain/actors';
import { redact, valuesOfQuery } from '@/lib/domain/erased-values';
import { OutdeckError } from '@/lib/domain/errors';
import { cursorShape, pageSizeShape } from '@/lib/domain/messages';
import {
  isLive,
  replayStartInput,
  resumeInput,
  runIdShape,
  runReasonShape,
  runShape,
  startInput,
  withoutError,
} from '@/lib/domain/runs';
import { changedBy, unfinishedKeys } from '@/lib/store/actions/chunks';
import { countReplayFailures } from '@/lib/store/actions/pacing';
import { keepKeysHeld } from '@/lib/store/actions/requeue';
import {
  changeStatus,
  deletePreview,
  finishedRuns,
  lockRun,
  type RunRecord,
  runsWithStatus,
  type StatusChange,
} from '@/lib/store/actions/runs';
import type { Transaction } from '@/lib/store/database';
import { outboxInput, outboxOperation } from '../operation';
import { withLanes } from '../relay/lanes';
import { driveRun } from './drive';
import { begin, workInRequest } from './start';
import { auditRun, describeRun, requireControl, requireRun, viewRun } from './view';

const runInput = { ...outboxInput, id: runIdShape };
const IDS_PER_PAGE = 1_000;

const read = (path: string, summary: string) =>
  outboxOperation('viewer').route({ method: 'GET', path: `/outboxes/{outbox}/runs${path}`, summary, tags: ['Runs'] });

const control = (verb: string, summary: string) =>
  outboxOperation('operator')
    .route({ method: 'POST', path: `/outboxes/{outbox}/runs/{id}/${verb}`, summary, tags: ['Runs'] })
    .output(runShape);

const list = read('', 'List runs: those under way, then the finished ones, newest first')
  .input(z.object({ ...outboxInput, limit: pageSizeShape, cursor: cursorShape }))
  .output(z.object({ items: z.array(runShape), nextCursor: z.string().nullable() }))
  .handler(async ({ input: { limit, cursor }, context }) => {
    const { db } = context.outbox;
    const live = cursor ? [] : await runsWithStatus(db, ['running', 'paused', 'canary']);
    const finished = await finishedRuns(db, cursor, limit + 1);
    // A run that finishes between the two reads is in both.
    const underWay = live.reverse().filter(({ id }) => !finished.some((run) => run.id === id));
    return {
      items: [...underWay, ...finished.slice(0, limit)].map((run) => viewRun(context, run)),
      nextCursor: finished.length > limit ? (finished[limit - 1]?.id ?? null) : null,
    };
  });

const get = read('/{id}', "Read a run's progress")
  .input(z.object(runInput))
  .output(runShape)
  .handler(async ({ input, context }) => describeRun(context, await requireRun(context.outbox, input.id)));

const messages = read('/{id}/messages', 'List the ids of the messages that a run changed. They are kept for a year')
  .input(z.object({ ...runInput, cursor: cursorShape }))
  .output(z.object({ items: z.array(z.string()), nextCursor: z.string().nullable() }))
  .handler(async ({ input, context: { outbox } }) => {
    const rows = await changedBy(outbox.db, input.id, input.cursor || '0', IDS_PER_PAGE + 1);
    const page = rows.slice(0, IDS_PER_PAGE);
    return {
      items: page.map(({ id }) => id),
      nextCursor: rows.length > page.length ? (page.at(-1)?.nth ?? null) : null,
    };
  });

const start = control('start', 'Start a preview')
  .input(z.strictObject({ ...runInput, ...startInput, ...replayStartInput }))
  .handler(async ({ input: { outbox: _, id, ...choices }, context }) =>
    begin(context, await requireRun(context.outbox, id), choices),
  );

interface Request {
  id: string;
  reason?: string | undefined;
  /** The status that the person saw. */
  status?: string | undefined;
}

/** Asking for what is already so is no error and leaves no record, so a double click is harmless. */
async function changeRun(
  tx: Transaction,
  actor: Actor,
  verb: string,
  { id, reason, status: seen }: Request,
  decide: (run: RunRecord) => StatusChange | Promise<StatusChange>,
): Promise<RunRecord> {
  const run = await lockRun(tx, id);
  if (!run) throw new OutdeckError('NOT_FOUND', `There is no run ${id}.`);
  requireControl(actor, run);
  const change = await decide(run);
  const { ratePerSecond } = change.options ?? run.options;
  if (change.status === run.status && ratePerSecond === run.options.ratePerSecond) return run;
  const state = run.status === 'preview' ? 'has not started' : `is ${run.status}`;
  if (!isLive(run)) throw new OutdeckError('CONFLICT', `Run ${id} ${state}, so there is nothing to ${verb}.`);
  if (seen && seen !== run.status)
    throw new OutdeckError(
      'CONFLICT',
      `Run ${id} ${state} now, so nothing was changed. ${withoutError(run.note) ?? ''}`.trim(),
    );

  const changed = await changeStatus(tx, id, change);
  const values = run.erasing ? valuesOfQuery(run.erasing.query) : [];
  await auditRun(tx, actor, `run.${verb}`, changed, reason && redact(reason, values));
  return changed;
}

const pause = control('pause', 'Pause a run')
  .input(z.strictObject({ ...runInput, reason: runReasonShape }))
  .handler(async ({ input, context }) => {
    const { outbox, actor } = context;
    const paused = (): StatusChange => ({ status: 'paused', note: `Paused by ${actor.name}.` });
    return describeRun(context, await outbox.db.transaction((tx) => changeRun(tx, actor, 'pause', input, paused)));
  });

const resume = control('resume', 'Resume a run, or go on after its canary, at a new rate if one is given')
  .input(z.strictObject({ ...runInput, ...resumeInput }))
  .handler(async ({ input, context }) => {
    const resumed = await context.outbox.db.transaction((tx) =>
      changeRun(tx, context.actor, 'resume', input, async (run) => {
        const { ratePerSecond = run.options.ratePerSecond } = input;
        const options = { ...run.options, ratePerSecond: ratePerSecond ?? undefined };
        return { status: 'running', options, acceptedFailures: await countReplayFailures(tx, run) };
      }),
    );
    return workInRequest(context, resumed);
  });

const cancel = control('cancel', 'Cancel a run, or drop a preview. What is done stays done, and the rest stays held')
  .input(z.strictObject({ ...runInput, reason: runReasonShape }))
  .handler(async ({ input, context }) => {
    const { outbox, actor } = context;
    const before = await requireRun(outbox, input.id);
    requireControl(actor, before);
    if (await deletePreview(outbox.db, input.id))
      return describeRun(context, { ...before, status: 'cancelled', effects: {} });

    const chunks = isLive(before) || before.status === 'preview' ? await unfinishedKeys(outbox.db, before) : [];
    const queues = [...new Set(chunks.flat().map(({ queue }) => queue))];
    const end = (tx: Transaction): Promise<RunRecord> =>
      changeRun(tx, actor, 'cancel', input, async (run) => {
        let held = run.effects['left-held'] ?? 0;
        for (const keys of chunks) held += await keepKeysHeld(tx, keys);
        return { status: 'cancelled', effects: held > 0 ? { ...run.effects, 'left-held': held } : run.effects };
      });
    const run = await (queues.length > 0 ? withLanes(outbox, queues, ({ tx }) => end(tx)) : outbox.db.transaction(end));
    return describeRun(context, run);
  });

export const runs = { list, get, messages, start, pause, resume, cancel };

/** Not in the API: the command line lends its process to a run, so that the run finishes without a worker. */
export const workOnRun = outboxOperation('operator')
  .input(z.object({ ...runInput, forMs: z.number() }))
  .handler(async ({ input, context }) => describeRun(context, await driveRun(context.outbox, input.id, input.forMs)));
