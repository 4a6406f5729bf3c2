import type { Actor } from '@/lib/domain/actors';
import type { SkipCode } from '@/lib/domain/run-wording';
import type { RunStatus } from '@/lib/domain/runs';
import { holdsKeyUp, isDue, type Place, timedPlaces } from '@/lib/domain/states';
import { nextSlice, outlineOfNextChunk, recordChanged, type Slice } from '@/lib/store/actions/chunks';
import { CHUNK_SIZE } from '@/lib/store/actions/freeze';
import { type Located, locate, lockCancellable } from '@/lib/store/actions/locate';
import { keepKeysHeld, releaseKeysOn } from '@/lib/store/actions/requeue';
import { type Destination, resolveTopics } from '@/lib/store/actions/reroute';
import { lockRun, type RunRecord, saveProgress } from '@/lib/store/actions/runs';
import { promoteEverythingDue } from '@/lib/store/relay/due';
import type { Outbox } from '../outbox';
import { type HeldLanes, withLanes } from '../relay/lanes';
import { definitions } from './actions';
import { idsOf, inPlace, refuseWithoutRedis, Totals, type Work } from './actions/action';
import { takeErasureStep } from './erasure/step';
import { auditRun, OUTDECK } from './view';

/** A rate-limited run works in this many slices a second, so that its pace is even. */
const SLICES_PER_SECOND = 4;

export interface Step {
  run: RunRecord;
  destinations: Destination[];
  /** The queues that the step takes messages from or gives messages to. */
  queues: string[];
}

/** Reads which queues the run would touch next. It is cheap, because a run that must wait asks again and again. */
export async function planStep({ db }: Outbox, run: RunRecord): Promise<Step> {
  const { queue } = run.options;
  const chunk = await outlineOfNextChunk(db, run);
  const isRouted = queue !== undefined || definitions[run.action].select(run.options).followsRoutes;
  const destinations = chunk && isRouted ? await resolveTopics(db, chunk.topics, queue) : [];
  const queues = new Set([...(chunk?.queues ?? []), ...destinations.map((to) => to.queue)]);
  return { run, destinations, queues: [...queues] };
}

function sliceSize({ cursor, options: { ratePerSecond = Infinity, canary = 0 } }: RunRecord): number {
  const untilCanary = cursor < canary ? canary - cursor : Infinity;
  return Math.min(CHUNK_SIZE, Math.ceil(ratePerSecond / SLICES_PER_SECOND), untilCanary);
}

/** Whether a message is where the preview saw it, or has only become due or got more stuck by itself. */
function isAsPreviewed(previewed: Place, now: Place): boolean {
  if (previewed === now || (previewed === 'blocked' && now === 'failed')) return true;
  const wasWaiting = isDue(previewed) || timedPlaces.some((place) => place === previewed);
  // A message that has failed in its consumer was sent first.
  return wasWaiting && now !== 'consumer' && (isDue(now) || holdsKeyUp(now));
}

/** A run leaves a message alone unless it is still what the person saw in the preview. */
function changeSincePreview({ id, place, version, queue }: Located, slice: Slice): SkipCode | undefined {
  const seen = slice.previewed.get(id);
  if (!seen || !isAsPreviewed(seen.place, place)) return place === 'sent' ? 'sent' : 'changed';
  if ((seen.version ?? version) !== version || !slice.queues.includes(queue)) return 'changed';
  return undefined;
}

/** Changes existing messages. Afterwards it frees the keys that the preview said it would, and keeps the others held. */
async function changeMessages(work: Work, lanes: string[]): Promise<string[]> {
  const { tx, run, slice, totals } = work;
  const definition = definitions[run.action];
  if (definition.needsRedis && !work.redisAsked) throw refuseWithoutRedis(`A ${run.action}`);
  if (!definition.onlyRemoves) await promoteEverythingDue(tx, lanes);
  // One that has become scheduled or discarded since the preview is skipped anyway.
  const cancellable = [...slice.previewed].filter(([, { place }]) => place === 'scheduled' || place === 'discarded');
  const locked = await lockCancellable(
    tx,
    cancellable.map(([id]) => id),
  );
  const found = await locate(tx, slice.ids, definition.select(run.options).skips);
  const messages = totals.skipWhere(
    found,
    (message) => message.skip ?? (locked.has(message.id) ? 'locked' : changeSincePreview(message, slice)),
  );
  const changed = messages.length > 0 ? await definition.apply(work, idsOf(messages), messages) : [];

  const taken = new Set(changed);
  const skipped = inPlace('blocked', found).filter(({ id }) => !taken.has(id));
  totals.note(
    'left-held',
    await keepKeysHeld(tx, [...slice.finishedKeys.filter(({ isFreed }) => !isFreed), ...skipped]),
  );
  // A message that failed after the preview also frees its key: the preview showed nothing as blocked behind it.
  const newlyFailed = messages.filter(
    ({ id, place }) => holdsKeyUp(place) && place !== 'blocked' && !holdsKeyUp(slice.previewed.get(id)?.place ?? place),
  );
  totals.note(
    'released',
    await releaseKeysOn(tx, [...slice.finishedKeys.filter(({ isFreed }) => isFreed), ...newlyFailed]),
  );
  return changed;
}

async function addMessages(work: Work): Promise<string[]> {
  const { tx, run, slice, totals } = work;
  const definition = definitions[run.action];
  // Without a named queue the only rule is that the original is sent, and the insert checks that itself.
  if (!run.options.queue) return definition.apply(work, slice.ids, []);
  const found = await locate(tx, slice.ids, definition.select(run.options).skips);
  const messages = totals.skipWhere(found, ({ skip }) => skip ?? undefined);
  const wanted = new Set(idsOf(messages));
  const inOrder = slice.ids.filter((id) => wanted.has(id));
  return definition.apply(work, inOrder, messages);
}

function statusAt(cursor: number, run: RunRecord): RunStatus {
  if (cursor >= run.items) return 'done';
  return cursor === run.options.canary ? 'canary' : 'running';
}

/**
 * Makes one step in one transaction: the change, its records, the totals and the cursor. With a `starter` it also starts
 * the run, so an action that is refused leaves no trace. Undefined where another process moved the run first.
 */
export async function takeStep(outbox: Outbox, step: Step, starter?: Actor): Promise<RunRecord | undefined> {
  const { destinations, queues } = step;
  const slice = await nextSlice(outbox.db, step.run, sliceSize(step.run));
  if (step.run.action === 'erase') return takeErasureStep(outbox, step.run, slice?.ids ?? [], starter);
  const { onlyAdds } = definitions[step.run.action];
  const perform = async ({ tx, redisAsked }: HeldLanes): Promise<RunRecord | undefined> => {
    const locked = await lockRun(tx, step.run.id);
    if (locked?.status !== step.run.status || locked.cursor !== step.run.cursor) return undefined;
    // A starter's choices are not stored yet. Later, someone may just have changed the rate.
    const run = starter ? step.run : locked;

    const totals = new Totals(run);
    if (slice) {
      const work = { outbox, tx, redisAsked, run, slice, destinations, totals };
      const changed = new Set(await (onlyAdds ? addMessages(work) : changeMessages(work, queues)));
      totals.count(slice, changed);
      await recordChanged(tx, run, [...changed]);
    }

    const done = slice?.ids.length ?? 0;
    const { changed, skipped, effects } = totals;
    const next = { ...run, status: statusAt(run.cursor + done, run), cursor: run.cursor + done };
    const restMs = (done * 1_000) / (run.options.ratePerSecond ?? Infinity);
    const saved = await saveProgress(tx, { ...next, changed, skipped, effects }, restMs);
    if (starter) await auditRun(tx, starter, `messages.${run.action}`, saved, run.reason);
    else if (saved.status === 'done') await auditRun(tx, OUTDECK, 'run.finish', saved, run.reason);
    return saved;
  };

  if (slice && !onlyAdds) return withLanes(outbox, queues, perform);
  return outbox.db.transaction((tx) => perform({ tx, redisAsked: false }));
}
