import type { Actor } from '@/lib/domain/actors';
import { skipByPlace } from '@/lib/domain/eligibility';
import type { Action, RunStatus } from '@/lib/domain/runs';
import { holdsKeyUp } from '@/lib/domain/states';
import { nextSlice, type Slice } from '@/lib/store/actions/chunks';
import { CHUNK_SIZE } from '@/lib/store/actions/freeze';
import { type Located, locate } from '@/lib/store/actions/locate';
import { releaseKeysOn } from '@/lib/store/actions/requeue';
import { type Destination, resolveTopics } from '@/lib/store/actions/reroute';
import { lockUnmoved, markStarted, type RunRecord, saveProgress } from '@/lib/store/actions/runs';
import { recordAudit } from '@/lib/store/audit';
import type { Transaction } from '@/lib/store/database';
import { promoteEverythingDue } from '@/lib/store/relay/due';
import type { Outbox } from '../outbox';
import { withLanes } from '../relay/lanes';
import { type ChunkWork, Totals, type Verb } from './actions/action';
import { purgeChunk, restoreChunk } from './actions/purge';
import { redirectChunk } from './actions/redirect';
import { replayChunk } from './actions/replay';
import { retryChunk } from './actions/retry';
import { auditTarget } from './view';

const verbs: Record<Exclude<Action, 'replay'>, Verb> = {
  retry: retryChunk,
  purge: purgeChunk,
  restore: restoreChunk,
  redirect: redirectChunk,
};

/** A rate-limited run works in this many slices a second, so that its pace is even. */
const SLICES_PER_SECOND = 4;

export interface Step {
  run: RunRecord;
  slice: Slice;
  destinations: Destination[];
  /** The queues that the step takes messages from or gives messages to. */
  queues: string[];
}

/** Reads what the run would do next. */
export async function planStep(outbox: Outbox, run: RunRecord): Promise<Step> {
  const { ratePerSecond = Infinity, canary = 0, queue } = run.options;
  const untilCanary = run.cursor < canary ? canary - run.cursor : Infinity;
  const size = Math.min(CHUNK_SIZE, Math.ceil(ratePerSecond / SLICES_PER_SECOND), untilCanary);
  const slice = await nextSlice(outbox.db, run, size);
  const routed = run.action === 'retry' || queue !== undefined;
  const destinations = routed ? await resolveTopics(outbox.db, slice.topics, queue) : [];
  return { run, slice, destinations, queues: [...new Set([...slice.queues, ...destinations.map((to) => to.queue)])] };
}

/** The keys of the messages that have begun to hold them up since the preview, which therefore planned no release. */
function newlyHeldKeys(slice: Slice, messages: Located[]): string[] {
  const known = new Set(slice.ids.filter((_, index) => holdsKeyUp(slice.places[index] ?? 'gone')));
  return messages.flatMap(({ id, place, key }) => (key !== null && holdsKeyUp(place) && !known.has(id) ? key : []));
}

/** Judges the slice's messages again where they stand now, hands them to the verb, and releases their keys. */
async function changeMessages(verb: Verb, work: ChunkWork, heldLanes: string[]): Promise<void> {
  const { tx, run, slice, totals } = work;
  const locked = new Set(heldLanes);
  if (run.action !== 'purge') await promoteEverythingDue(tx, heldLanes);
  const messages = totals.sift(
    await locate(tx, slice.ids),
    ({ place, queue }) => skipByPlace[run.action][place] ?? (place !== 'sent' && !locked.has(queue) && 'changed'),
  );
  totals.close(messages.length > 0 ? await verb(work, messages) : []);
  totals.note('released', await releaseKeysOn(tx, [...slice.closedKeys, ...newlyHeldKeys(slice, messages)], heldLanes));
}

function statusAt(cursor: number, run: RunRecord): RunStatus {
  if (cursor >= run.items) return 'done';
  return cursor === run.options.canary ? 'canary' : 'running';
}

async function audit(tx: Transaction, run: RunRecord, starter: Actor | undefined): Promise<void> {
  const totals = run.status === 'done' ? { changed: run.changed, skipped: run.skipped, ...run.effects } : {};
  await recordAudit(tx, starter ?? { kind: 'system', name: 'outdeck', role: 'operator' }, {
    action: starter ? `messages.${run.action}` : 'run.finish',
    target: auditTarget(run),
    reason: run.reason,
    detail: { run: run.id, matched: run.matched, ...run.options, ...totals },
  });
}

/**
 * Makes one step in one transaction: the change, its steps, the totals and the cursor. With a `starter` it also starts
 * the run, so an action that is refused leaves no trace. Undefined where another process moved the run first.
 */
export function takeStep(outbox: Outbox, step: Step, starter?: Actor): Promise<RunRecord | undefined> {
  const { run, slice, destinations } = step;
  const perform = async (tx: Transaction, redisAsked: boolean): Promise<RunRecord | undefined> => {
    if (!(await lockUnmoved(tx, run))) return undefined;
    if (starter) await markStarted(tx, run);

    const totals = new Totals(run, slice);
    if (run.action === 'replay') totals.close(await replayChunk(tx, run, slice));
    else
      await changeMessages(
        verbs[run.action],
        { outbox, tx, redisAsked, run, slice, destinations, totals },
        step.queues,
      );

    const cursor = run.cursor + slice.ids.length;
    const { changed, skipped, effects } = totals;
    const restMs = (slice.ids.length * 1_000) / (run.options.ratePerSecond ?? Infinity);
    const next = { ...run, status: statusAt(cursor, run), cursor, changed, skipped, effects };
    const saved = await saveProgress(tx, next, restMs);
    if (starter || saved.status === 'done') await audit(tx, saved, starter);
    return saved;
  };

  // A replay only adds messages, as a producer does, so it never keeps the relay from its lane.
  if (run.action === 'replay' || slice.ids.length === 0) return outbox.db.transaction((tx) => perform(tx, false));
  return withLanes(outbox, step.queues, ({ tx, redisAsked }) => perform(tx, redisAsked));
}
