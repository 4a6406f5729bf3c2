import type { Actor } from '@/lib/domain/actors';
import { redact } from '@/lib/domain/erased-values';
import { OutdeckError } from '@/lib/domain/errors';
import { recordChanged } from '@/lib/store/actions/chunks';
import { CHUNK_SIZE } from '@/lib/store/actions/freeze';
import { lockRun, type RunRecord, saveErasing, saveProgress } from '@/lib/store/actions/runs';
import { isLockConflict, type Transaction } from '@/lib/store/database';
import { messagesOfSameEvents, remainingMessages } from '@/lib/store/erasure/events';
import { lockSettings } from '@/lib/store/settings';
import type { Outbox } from '../../outbox';
import { requireOwnRedis } from '../../relay/binding';
import { withLanes } from '../../relay/lanes';
import { refuseDuringHold } from '../../retention/hold';
import { eraseEvents } from '../actions/erase';
import { auditRun, OUTDECK } from '../view';
import { Erasure, type Stage } from './context';
import {
  clearNames,
  deleteLateSteps,
  eraseIdempotencyKeys,
  findOtherMessages,
  handOverCaptured,
  redacting,
  renewAllStatistics,
  takeOverErasures,
} from './in-postgres';
import { eraseKeys, eraseLogEntries } from './in-redis';

// An erasure's first step only starts it, so nothing is ever deleted without a record. It then erases its messages a
// slice at a time, waits a little for those whose jobs were running, and goes through the stages below. Each step
// saves where it has got to, and its work in Redis can be repeated, so any process can go on after a crash.

const stages: Record<string, Stage> = {
  erasures: takeOverErasures,
  otherMessages: findOtherMessages,
  redisKeys: eraseKeys,
  redisLogs: eraseLogEntries,
  idempotencyKeys: eraseIdempotencyKeys,
  lateSteps: deleteLateSteps,
  // A hand-over may record an error that quotes a row, and gives a paused tenant messages. Later stages must see both.
  captured: handOverCaptured,
  held: redacting('held', 'personalValues'),
  steps: redacting('steps', 'personalValues'),
  queues: redacting('queues', 'tellingValues'),
  pauses: redacting('tenant_pauses', 'tellingValues'),
  retention: redacting('retention', 'tellingValues'),
  attachments: redacting('attachments', 'tellingValues'),
  workers: redacting('workers', 'tellingValues'),
  alerts: redacting('alerts', 'personalValues'),
  notices: redacting('alert_notices', 'personalValues'),
  runs: redacting('runs', 'values'),
  audit: redacting('audit', 'values'),
  names: clearNames,
  statistics: renewAllStatistics,
};
const stageNames = Object.keys(stages);

const STAGE_STEP_MS = 250;
const RUNNING_JOBS = { tries: 8, restMs: 250 };

async function eraseSlice(erasure: Erasure, ids: string[]): Promise<void> {
  const { tx, run, state, totals } = erasure;
  const left = await eraseEvents(erasure, ids);
  const erased = ids.filter((id) => !left.has(id));
  state.left = [...new Set([...state.left.filter((id) => !erased.includes(id)), ...left])];
  totals.changed += erased.length;
  totals.skipped['job-running'] = (totals.skipped['job-running'] ?? 0) + ids.length - erased.length;
  await recordChanged(tx, run, erased);
}

/** A slice finds an event by its previewed messages. If those were deleted meanwhile, it misses a later replay or copy. */
async function findRemaining({ tx, run, state }: Erasure): Promise<void> {
  const { ids, next } = await remainingMessages(tx, run.id, state.checkedTo ?? undefined);
  state.left = [...new Set([...state.left, ...ids])];
  state.checkedTo = next;
}

async function retryRunningJobs(erasure: Erasure): Promise<void> {
  const { tx, run, state, totals } = erasure;
  const left = await eraseEvents(erasure, state.left);
  const erased = state.left.filter((id) => !left.has(id));
  await recordChanged(tx, { ...run, cursor: run.items + state.tries * CHUNK_SIZE }, erased);
  const skipped = totals.skipped['job-running'] ?? 0;
  totals.changed += Math.max(0, skipped - left.size);
  totals.skipped['job-running'] = Math.min(skipped, left.size);
  state.tries += 1;
  state.left = state.tries < RUNNING_JOBS.tries ? [...left] : [];
  if (state.left.length === 0) erasure.report('running-jobs', left.size, [...left]);
}

/** Says whether the last stage is done. */
async function workOnStages(erasure: Erasure): Promise<boolean> {
  const { tx, state } = erasure;
  await tx.script(`
    SET LOCAL lock_timeout = '500ms'; SET LOCAL jit = off; SET LOCAL idle_in_transaction_session_timeout = '60s'`);
  for (const deadline = performance.now() + STAGE_STEP_MS; performance.now() < deadline; ) {
    const name = state.stage ?? (stageNames[0] as string);
    const next = await (stages[name] as Stage)(erasure, state.cursor);
    state.cursor = next ?? '0';
    state.stage = next === null ? stageNames[stageNames.indexOf(name) + 1] : name;
    if (state.stage === undefined) return true;
  }
  return false;
}

async function start(erasure: Erasure, starter: Actor): Promise<RunRecord> {
  const { tx, run, values, totals } = erasure;
  await saveErasing(tx, run.id, erasure.state, erasure.unreached);
  const reason = run.reason && redact(run.reason, values);
  const started = await saveProgress(tx, { ...run, status: 'running', reason, effects: totals.effects }, 0);
  await auditRun(tx, starter, 'messages.erase', started, reason);
  return started;
}

async function goOn(erasure: Erasure, slice: string[]): Promise<RunRecord> {
  const { tx, run, state, totals } = erasure;
  let isDone = false;
  if (slice.length > 0) await eraseSlice(erasure, slice);
  else if (state.checkedTo !== null) await findRemaining(erasure);
  else if (state.left.length > 0) await retryRunningJobs(erasure);
  else isDone = await workOnStages(erasure);

  await saveErasing(tx, run.id, isDone ? null : state, erasure.unreached);
  const isWaiting = state.tries > 0 && state.left.length > 0;
  const restMs = isWaiting ? RUNNING_JOBS.restMs : (slice.length * 1_000) / (run.options.ratePerSecond ?? Infinity);
  const { changed, skipped, effects } = totals;
  const next = { ...run, cursor: run.cursor + slice.length, changed, skipped, effects };
  const saved = await saveProgress(tx, { ...next, status: isDone ? 'done' : 'running' }, restMs);
  if (isDone) await auditRun(tx, OUTDECK, 'run.finish', saved, run.reason);
  return saved;
}

/** An erasure's `takeStep`. `planned` is the run as its caller read it, and `ids` are the items of its next slice. */
export async function takeErasureStep(
  outbox: Outbox,
  planned: RunRecord,
  ids: string[],
  starter?: Actor,
): Promise<RunRecord | undefined> {
  await requireOwnRedis(outbox);
  const targets = starter ? [] : ids.length > 0 ? ids : (planned.erasing?.left ?? []);
  const perform = async (tx: Transaction): Promise<RunRecord | undefined> => {
    const locked = await lockRun(tx, planned.id);
    const hasMoved = locked?.status !== planned.status || locked.cursor !== planned.cursor;
    // The locks below were chosen for the messages that were left when the step was planned.
    const [now, then] = [locked?.erasing, planned.erasing];
    if (hasMoved || now?.tries !== then?.tries || now?.checkedTo !== then?.checkedTo) return undefined;
    // This keeps out a new hold, and a new subscriber's copy of a message that is being erased.
    if (targets.length > 0) await lockSettings(tx, 'retention');
    await refuseDuringHold(tx, starter ? 'Nothing was erased.' : 'Resume the erasure once the hold has ended.');
    return starter ? start(new Erasure(outbox, tx, planned), starter) : goOn(new Erasure(outbox, tx, locked), ids);
  };

  try {
    if (targets.length === 0) return await outbox.db.transaction(perform);
    const queues = new Set((await messagesOfSameEvents(outbox.db, targets)).map(({ queue }) => queue));
    return await withLanes(outbox, [...queues], ({ tx }) => perform(tx));
  } catch (error) {
    if (!isLockConflict(error)) throw error;
    throw new OutdeckError(
      'QUEUE_BUSY',
      'It is waiting for another transaction, which has locked a row that it must erase.',
    );
  }
}
