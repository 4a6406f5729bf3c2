import type { Role } from '@/lib/domain/actors';
import { isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import { jobIdOf } from '@/lib/domain/jobs';
import type { Query } from '@/lib/domain/query/terms';
import type { Counts, EffectCode, SkipCode } from '@/lib/domain/run-wording';
import type { RunOptions } from '@/lib/domain/runs';
import { deleteJobs } from '@/lib/queue/delete-jobs';
import { forgetMissingJobs } from '@/lib/queue/key-lines';
import { removeJobs } from '@/lib/queue/remove-jobs';
import type { Slice } from '@/lib/store/actions/chunks';
import type { Selection } from '@/lib/store/actions/freeze';
import { jobIdentities, type Located, type SkipRule } from '@/lib/store/actions/locate';
import { renewDeliveries } from '@/lib/store/actions/requeue';
import type { Destination } from '@/lib/store/actions/reroute';
import type { Prepared, RunRecord } from '@/lib/store/actions/runs';
import type { Transaction } from '@/lib/store/database';
import { readBinding } from '@/lib/store/relay/binding';
import { lockLanes } from '@/lib/store/relay/lanes';
import type { Outbox } from '../../outbox';
import type { HeldLanes } from '../../relay/lanes';

/** All that sets one action apart. Previews and runs read the same definition, so they cannot disagree. */
export interface ActionDefinition {
  /** Which messages it takes and skips, and what it forecasts. Each step of the run applies the skip rules again. */
  select(options: RunOptions): Selection;
  /** More skip rules for a selection by query. Only the preview applies them. */
  querySkips?(query: Query): SkipRule[];
  /** Anything more to store with the preview. */
  prepare?(tx: Transaction, run: Pick<RunRecord, 'query' | 'reason' | 'effects'>): Promise<Prepared>;
  /** Turns a page of matches into the messages to select, none of which it has given before. */
  widen?(tx: Transaction, runId: string, ids: string[]): Promise<string[]>;
  /** Who may start and control its runs, if an operator may not. */
  role?: Role;
  needsReason?(run: RunRecord): boolean;
  /** Whether the run may delete jobs that have not run. That is refused beside a copy of the database. */
  deletesJobs?(run: RunRecord): boolean;
  /** It sends nothing, so it need not wait behind live traffic. */
  onlyRemoves?: boolean;
  /** It adds messages and changes none. So it takes no lane, keeps pace with consumers, and may have a canary. */
  onlyAdds?: boolean;
  /** It is refused while Redis cannot be asked. */
  needsRedis?: boolean;
  /** Does the work for the items of one slice that are still as the preview saw them, and gives the ids it changed. */
  apply(work: Work, ids: string[], messages: Located[]): Promise<string[]>;
}

/** What an action is handed for one slice of a run, inside that slice's transaction. */
export interface Work extends HeldLanes {
  outbox: Outbox;
  run: RunRecord;
  slice: Slice;
  /** The queues that the slice's topics should go to. Their lanes are held too. */
  destinations: Destination[];
  totals: Totals;
}

export const idsOf = (messages: readonly { id: string }[]): string[] => messages.map((message) => message.id);

export function inPlace<Message extends Pick<Located, 'place'>>(place: Located['place'], all: Message[]): Message[] {
  return all.filter((message) => message.place === place);
}

/** A run's totals, carried forward over one slice. Each selected message ends up changed or skipped, once. */
export class Totals {
  changed: number;
  readonly skipped: Counts<SkipCode>;
  readonly effects: Counts<EffectCode>;
  private readonly reasons = new Map<string, SkipCode>();

  constructor(run: RunRecord) {
    this.changed = run.changed;
    this.skipped = { ...run.skipped };
    this.effects = run.status === 'preview' ? {} : { ...run.effects };
  }

  /** Skips each message for which `reasonOf` has a reason, and gives the others. */
  skipWhere(messages: Located[], reasonOf: (message: Located) => SkipCode | false | undefined): Located[] {
    return messages.filter((message) => {
      const reason = reasonOf(message);
      if (reason) this.reasons.set(message.id, reason);
      return !reason;
    });
  }

  note(effect: EffectCode, count: number): void {
    if (count > 0) this.effects[effect] = (this.effects[effect] ?? 0) + count;
  }

  /** Counts the slice. An item that was neither changed nor skipped was taken by something else at the last moment. */
  count(slice: Slice, changed: Set<string>): void {
    for (const [id, { isFollower }] of slice.previewed) {
      if (isFollower) this.note('released', Number(changed.has(id)));
      else if (changed.has(id)) this.changed += 1;
      else {
        const reason = this.reasons.get(id) ?? 'changed';
        this.skipped[reason] = (this.skipped[reason] ?? 0) + 1;
      }
    }
  }
}

/** A pending message may already have its job, and changing it then would deliver two versions. */
export function refuseWithoutRedis(doing: string): OutdeckError {
  return new OutdeckError(
    'REDIS_UNAVAILABLE',
    `${doing} needs Redis, to be sure that the message has no job yet, and Redis could not be asked. Try again when it is back.`,
  );
}

const reasonIfLeft = { failed: 'retried-elsewhere', waiting: 'job-started' } as const;

/**
 * Removes the messages' jobs, which should be in `state`, and says for which messages it could not. It comes before
 * the commit, so a crash in between leaves a message that can be acted on again, and never one with two jobs.
 */
export async function clearJobs(
  { outbox, tx, redisAsked }: Pick<Work, 'outbox' | keyof HeldLanes>,
  state: keyof typeof reasonIfLeft,
  ids: string[],
): Promise<Map<string, SkipCode>> {
  if (!redisAsked || ids.length === 0) return new Map(ids.map((id) => [id, 'redis-unavailable']));

  const left = new Map<string, SkipCode>();
  const identities = await jobIdentities(tx, ids);
  for (const queue of new Set(identities.map((job) => job.queue))) {
    const jobs = new Map(
      identities.filter((job) => job.queue === queue).map((job) => [jobIdOf(job.eventId, job.delivery), job.id]),
    );
    try {
      const alive = new Set(await removeJobs(outbox.redis, queue, state, [...jobs.keys()]));
      for (const [jobId, id] of jobs) if (alive.has(jobId)) left.set(id, reasonIfLeft[state]);
    } catch (error) {
      if (!isOutdeckError(error, 'REDIS_UNAVAILABLE', 'QUEUE_REFUSED')) throw error;
      for (const id of jobs.values()) left.set(id, 'redis-unavailable');
    }
  }
  return left;
}

/** Removes failed jobs and gives their messages new job ids. Leaves out a message whose job could not be removed. */
export async function withoutFailedJobs(work: Work, messages: Located[], { once = false } = {}): Promise<Located[]> {
  const left = await clearJobs(work, 'failed', idsOf(inPlace('consumer', messages)));
  const cleared = work.totals.skipWhere(messages, ({ id }) => left.get(id));
  await renewDeliveries(work.tx, idsOf(inPlace('consumer', cleared)), { once });
  return cleared;
}

/** What stays behind in Redis only takes room, which is no reason to refuse an action. */
function unlessLeftBehind(error: unknown): void {
  if (!isOutdeckError(error, 'REDIS_UNAVAILABLE', 'QUEUE_REFUSED')) throw error;
}

/** For sent messages whose jobs `clearJobs` has removed. On an ordered queue, their keys' other jobs close up. */
export async function leaveKeyLines({ outbox, tx }: Work, messages: Located[]): Promise<void> {
  const keyed = messages.filter(({ key, unsettled }) => unsettled && key !== null);
  if (keyed.length === 0) return;
  for (const lane of await lockLanes(tx, [...new Set(keyed.map(({ queue }) => queue))])) {
    const jobs = keyed.filter(({ queue }) => queue === lane.queue);
    if (lane.ordered !== null) await deleteJobs(outbox.redis, lane, jobs).catch(unlessLeftBehind);
  }
}

/** For messages that leave their queues unsent. Some may have had a job there, which was withdrawn or lost. */
export async function leaveLedgers({ outbox, tx, redisAsked }: Work, messages: Located[]): Promise<void> {
  const unsent = messages.filter(({ place }) => place !== 'sent' && place !== 'consumer' && place !== 'scheduled');
  if (!redisAsked || unsent.length === 0) return;
  const { outboxId, queuePrefixes } = await readBinding(tx);
  for (const queue of new Set(unsent.map((message) => message.queue))) {
    const jobs = unsent.filter((message) => message.queue === queue);
    const lane = { outboxId, queue, server: null, prefix: new Map(queuePrefixes).get(queue) };
    await forgetMissingJobs(outbox.redis, lane, jobs).catch(unlessLeftBehind);
  }
}
