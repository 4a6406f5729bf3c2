import { isOutdeckError } from '@/lib/domain/errors';
import { parseJobId } from '@/lib/domain/jobs';
import { Rotation } from '@/lib/domain/rotation';
import {
  clearDamage,
  finishedJobs,
  forgetFinished,
  type LedgerSummary,
  newestFailedJobs,
  readLedgerSummary,
} from '@/lib/queue/outcomes/ledger-entries';
import {
  type Followed,
  type FollowedLane,
  followedByJob,
  lanesToFollow,
  nextFailures,
  nextUnsettled,
} from '@/lib/store/outcomes/followed';
import type { Lost } from '@/lib/store/relay/losses';
import type { Outbox } from '../outbox';
import { requireOwnRedis } from '../relay/binding';
import { repairLoss, withLanes } from '../relay/lanes';
import { type Inspection, inspectJobs } from './inspect';
import { JobLogs } from './job-log';

const CHUNK = { first: 100, later: 1_000 };
/** How many queues on which nothing moved are looked at in one sweep. */
const QUIET_LANES = 25;
/** How long a ledger entry with no message stays. It may be of a batch not yet marked, or of a copy of this database. */
const KEEP_STRAYS_MS = { completed: 10 * 60_000, failed: 86_400_000 };
const MAX_STRAYS = 10_000;
const WALK_EVERY_MS = 5_000;

interface Walk {
  removals: string;
  at: number;
  tookMs: number;
  /** Set on a walk that was broken off: the next sweep goes on after this batch. */
  goesOnAfter?: number | undefined;
  /** The lane's last batch when the walk began. It ends there, or it might never catch up with a growing queue. */
  upTo: number;
}

/** Spaces the walks over all of a queue's jobs: they may use 10% of the time while jobs are being removed, else 1%. */
function isWalkDue({ removals, at, tookMs, goesOnAfter }: Walk, summary: LedgerSummary, laneCount: number): boolean {
  if (goesOnAfter !== undefined) return true;
  const restedMs = performance.now() - at;
  if (summary.removals !== removals) return restedMs + 1_000 >= tookMs * 10;
  return restedMs >= Math.max(WALK_EVERY_MS, tookMs * 100 * laneCount);
}

/** What the sweeper keeps of one queue between sweeps. */
interface Memory {
  lastBatch: number;
  /** The summary at the last sweep, the last walk over all jobs, and the start of the last round of known failures. */
  seen?: LedgerSummary;
  walked?: Walk;
  failedSet?: string;
  hasMoved: boolean;
  /** Where the round of known failures goes on. */
  failuresAfter?: string | undefined;
  /** Until when to keep each ledger entry that had no message. */
  strays: Map<string, number>;
}

/** Follows jobs in BullMQ: settles the messages whose jobs have ended, makes failures stuck, and resends lost jobs. */
export class Sweeper {
  private memories = new Map<string, Memory>();
  private readonly quiet = new Rotation(QUIET_LANES);

  /** On a queue whose jobs are moving, a routine walk over all jobs gets `walkMs` of each sweep, as it slows consumers. */
  constructor(
    private readonly outbox: Outbox,
    private readonly logs = new JobLogs(outbox),
    private readonly walkMs = Number.POSITIVE_INFINITY,
  ) {}

  /** One sweep of the queues. It yields after each chunk of work, so the caller can pause or stop it. */
  async *sweep(): AsyncGenerator<void> {
    const lanes = await lanesToFollow(this.outbox.db);
    const remembered = (queue: string): Memory =>
      this.memories.get(queue) ?? { lastBatch: 0, hasMoved: true, strays: new Map() };
    const followed = lanes.map((lane) => ({ lane, memory: remembered(lane.queue) }));
    this.memories = new Map(followed.map(({ lane, memory }) => [lane.queue, memory]));
    this.logs.dropUnused();
    if (lanes.length === 0) return;
    await requireOwnRedis(this.outbox);

    const isActive = ({ lane, memory }: (typeof followed)[number]): boolean =>
      memory.hasMoved ||
      memory.lastBatch !== lane.lastBatch ||
      memory.failuresAfter !== undefined ||
      memory.walked?.goesOnAfter !== undefined;
    for (const { lane, memory } of this.quiet.activeAndNext(followed, isActive)) {
      try {
        // After a restart of Postgres, the receipt that the lane names may be another database's.
        if (
          lane.server !== lane.currentServer &&
          !(await withLanes(this.outbox, [lane.queue], async (held) => held.redisAsked))
        )
          continue;
        yield* this.sweepLane({ ...lane, server: lane.currentServer }, memory, lanes.length);
      } catch (error) {
        if (!isOutdeckError(error, 'QUEUE_REFUSED', 'QUEUE_BUSY')) throw error;
      }
    }
  }

  private inspect(
    lane: FollowedLane,
    messages: Followed[],
    options = { thorough: false },
  ): Promise<Inspection | undefined> {
    return inspectJobs(this.outbox, lane, messages, this.logs.of(lane.queue), options);
  }

  private async *sweepLane(lane: FollowedLane, memory: Memory, laneCount: number): AsyncGenerator<void> {
    const startedAt = performance.now();
    const summary = await readLedgerSummary(this.outbox.redis, lane);
    if (!summary) return;
    const { seen, walked } = memory;
    const hasMoved = summary.activity !== seen?.activity || lane.lastBatch !== memory.lastBatch;

    // A removed job leaves no entry and an evicted one no sign at all, so only a walk over all jobs finds them.
    const walksAll = !walked || summary.damage !== undefined || isWalkDue(walked, summary, laneCount);
    const log = this.logs.of(lane.queue);
    // Between walks that are only moments apart, the settler does all that there is to do.
    const isLeftToSettler = !walksAll && startedAt - walked.at < WALK_EVERY_MS && startedAt - log.settledAt < 1_000;
    const isRoutine = !summary.damage && summary.removals === (walked ?? summary).removals;
    const resumed = isRoutine && walked?.goesOnAfter !== undefined ? walked : undefined;
    if (hasMoved && (resumed || !(walksAll || isLeftToSettler))) {
      if (!(yield* this.walkUnsettled(lane, { all: false }))) return;
    }
    if (walksAll) {
      const upTo = Math.min(lane.lastBatch, resumed?.upTo ?? lane.lastBatch);
      const walk = yield* this.walkUnsettled(lane, {
        all: true,
        thorough: summary.damage?.isWaitListLost ?? false,
        after: resumed?.goesOnAfter ?? 0,
        upTo,
        maxMs: isRoutine && hasMoved ? this.walkMs : Number.POSITIVE_INFINITY,
      });
      if (!walk) return;
      const tookMs = walk.tookMs + (resumed?.tookMs ?? 0);
      memory.walked = { ...walk, tookMs, upTo, removals: summary.removals, at: performance.now() };
      if (summary.damage) await clearDamage(this.outbox.redis, lane, summary.damage);
    }
    if (summary.finished > 0 && !isLeftToSettler) yield* this.inspectFinished(lane, memory);
    if (lane.ordered !== null && summary.failedSet !== seen?.failedSet) await this.inspectNewestFailures(lane);
    if (lane.hasFailures) await this.inspectKnownFailures(lane, memory, summary);
    if (!isLeftToSettler) log.caughtUpAt = Math.max(startedAt, log.caughtUpAt ?? 0);
    Object.assign(memory, { seen: summary, lastBatch: lane.lastBatch, hasMoved });
  }

  /**
   * Walks from the oldest unsettled message, to the end or to where jobs have not finished.
   * After `maxMs` it stops at jobs that have not finished. Gives nothing if Redis lost data meanwhile.
   */
  private async *walkUnsettled(
    lane: FollowedLane,
    { all = false, thorough = false, after = 0, upTo = lane.lastBatch, maxMs = Number.POSITIVE_INFINITY },
  ): AsyncGenerator<void, Pick<Walk, 'tookMs' | 'goesOnAfter'> | undefined> {
    const lost: Lost[][] = [];
    let tookMs = 0;
    let goesOnAfter: number | undefined;
    // What is sent meanwhile is for the next sweep, or a busy queue would keep this one from the others.
    for (let afterBatch = after; lane.hasUnsettled && afterBatch < upTo; ) {
      const startedAt = performance.now();
      const count = afterBatch === 0 && !all ? CHUNK.first : CHUNK.later;
      const messages = await nextUnsettled(this.outbox.db, lane.queue, afterBatch, count);
      const found = await this.inspect(lane, messages, { thorough });
      if (!found) return undefined;
      if (found.lost.length > 0) lost.push(found.lost);
      tookMs += performance.now() - startedAt;
      if (messages.length < count) break;
      yield;
      const isPastFinished =
        found.jobs.at(-1)?.state === 'untouched' ||
        found.jobs.every(({ state }) => state === 'open' || state === 'untouched');
      afterBatch = messages.at(-1)?.batch ?? lane.lastBatch;
      // Where one job was lost, there are probably more.
      if (lost.length > 0 || !isPastFinished || (all && tookMs < maxMs)) continue;
      goesOnAfter = afterBatch;
      break;
    }
    if (lost.length > 0)
      await withLanes(this.outbox, [lane.queue], ({ tx }) => repairLoss(this.outbox, tx, lane.queue, lost));
    return { tookMs, goesOnAfter };
  }

  /** The finished jobs that a walk from the oldest has not reached: those with a priority, and those run again. */
  private async *inspectFinished(lane: FollowedLane, { strays }: Memory): AsyncGenerator<void> {
    const { db, redis } = this.outbox;
    // Entries that come meanwhile are for the next sweep.
    const waiting = (await readLedgerSummary(redis, lane))?.finished ?? 0;
    for (let left = waiting; left > 0; left -= CHUNK.later) {
      const finished = await finishedJobs(redis, lane, CHUNK.later);
      const now = performance.now();
      const expired = [...strays].flatMap(([jobId, keepUntil]) => (keepUntil < now ? jobId : [])).slice(0, CHUNK.later);
      const jobIds = new Set([...finished.completed, ...finished.failed, ...expired]);
      const jobs = [...jobIds].flatMap((jobId) => parseJobId(jobId) ?? []);
      const messages = await followedByJob(db, lane.queue, jobs);
      if (!(await this.inspect(lane, messages))) return;

      const known = new Set(messages.map(({ jobId }) => jobId));
      for (const ending of ['completed', 'failed'] as const) {
        for (const jobId of finished[ending])
          if (!strays.has(jobId) && strays.size < MAX_STRAYS) strays.set(jobId, now + KEEP_STRAYS_MS[ending]);
      }
      await forgetFinished(
        redis,
        lane,
        expired.filter((jobId) => !known.has(jobId)),
      );
      for (const jobId of [...known, ...expired]) strays.delete(jobId);
      if (messages.length < CHUNK.first) return;
      yield;
    }
  }

  private async inspectNewestFailures(lane: FollowedLane): Promise<void> {
    const jobIds = await newestFailedJobs(this.outbox.redis, lane, CHUNK.later);
    const messages = await followedByJob(
      this.outbox.db,
      lane.queue,
      jobIds.flatMap((jobId) => parseJobId(jobId) ?? []),
    );
    await this.inspect(
      lane,
      messages.filter(({ batch }) => batch !== null),
    );
  }

  /** Notices failed jobs that someone has retried in BullMQ. One chunk a sweep, and only when the failed set changed. */
  private async inspectKnownFailures(lane: FollowedLane, memory: Memory, { failedSet }: LedgerSummary): Promise<void> {
    if (memory.failuresAfter === undefined) {
      if (memory.failedSet === failedSet) return;
      memory.failedSet = failedSet;
    }
    const failures = await nextFailures(this.outbox.db, lane.queue, memory.failuresAfter ?? '0', CHUNK.later);
    await this.inspect(lane, failures);
    memory.failuresAfter = failures[CHUNK.later - 1]?.id;
  }
}

/** For a command, which has no worker's sweeps to rely on. */
export async function sweepOnce(outbox: Outbox): Promise<void> {
  for await (const _chunk of new Sweeper(outbox).sweep());
}
