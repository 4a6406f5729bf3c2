import pMap from 'p-map';
import { holdsAny, redact } from '@/lib/domain/erased-values';
import type { QueueName } from '@/lib/domain/erasure';
import { parseJobId } from '@/lib/domain/jobs';
import { deleteJobs } from '@/lib/queue/delete-jobs';
import { readOccupancy } from '@/lib/queue/key-lines';
import type { LaneName } from '@/lib/queue/keys';
import { removeReceipt } from '@/lib/queue/relay/receipts';
import {
  compactStream,
  deleteEntries,
  type FoundJob,
  readEventKey,
  readJobTexts,
  readLog,
  replaceText,
  scanKeys,
  stopsLine,
} from '@/lib/queue/traces';
import { type Fate, fatesOf, formerPrefixes, readLane } from '@/lib/store/erasure/events';
import { readBinding } from '@/lib/store/relay/binding';
import { type Erasure, type Stage, telling } from './context';

/** Each may have a payload of megabytes. */
const JOBS_AT_ONCE = 32;

/** `foreign` is a job whose id Outdeck cannot have made. */
async function withFates<Job extends FoundJob>(
  { tx }: Erasure,
  jobs: Job[],
): Promise<(Job & { fate: Fate | 'foreign' })[]> {
  const fates = await fatesOf(tx, jobs);
  return jobs.map((job, nth) => ({ ...job, fate: (parseJobId(job.jobId) && fates[nth]) || 'foreign' }));
}

/** A queue with no message left may have no lane. What a script then makes for it in Redis is removed again. */
async function onLane<Result>(
  { outbox, tx }: Erasure,
  { prefix, queue }: QueueName,
  work: (lane: LaneName) => Promise<Result>,
): Promise<Result> {
  const lane = await readLane(tx, queue);
  if (lane && (lane.prefix ?? outbox.redis.prefix) === prefix) return work(lane);
  const standIn = { outboxId: (await readBinding(tx)).outboxId, queue, prefix, server: 'none', currentServer: 'none' };
  const result = await work(standIn);
  await removeReceipt(outbox.redis, standIn);
  return result;
}

async function deleteLeftJobs(erasure: Erasure, jobs: FoundJob[]): Promise<void> {
  for (const name of new Map(jobs.map((job) => [`${job.prefix}:${job.queue}`, job])).values()) {
    // With its key, a job also leaves its line on an ordered queue.
    const own = await pMap(
      jobs.filter(({ prefix, queue }) => prefix === name.prefix && queue === name.queue),
      async (job) => ({ jobId: job.jobId, key: await readEventKey(erasure.outbox.redis, job) }),
      { concurrency: JOBS_AT_ONCE },
    );
    const { deleted, running } = await onLane(erasure, name, (lane) => deleteJobs(erasure.outbox.redis, lane, own));
    erasure.totals.note('jobs-deleted', deleted);
    erasure.report('other-jobs', running.length);
  }
}

/** Says whether a job must go. Of one that belongs to another event, it redacts what the consumer wrote. */
async function inspectJob(erasure: Erasure, outboxId: string, job: FoundJob & { fate: string }): Promise<boolean> {
  const { outbox, totals, narrowValues, personalValues } = erasure;
  if (job.fate === 'erased') return true;
  if ((job.fate === 'kept' ? personalValues : narrowValues).length === 0) return false;
  const { results, event, isFinished, isOwn } = await readJobTexts(outbox.redis, outboxId, job, job.fate !== 'kept');
  if (job.fate === 'kept') {
    for (const result of results.filter(([, text]) => holdsAny(text, personalValues))) {
      await replaceText(outbox.redis, job, result, redact(result[1], personalValues));
      totals.note('texts-redacted', 1);
    }
    return false;
  }
  // A purge or retention has deleted its message. An unfinished one is of a copy of the database, which waits for it.
  const text = [event, ...results.map(([, result]) => result)].join('\n');
  if (!holdsAny(text, narrowValues)) return false;
  // The copy also waits for a failed one that holds up its key. Deleting that would let the later jobs run first.
  if (isOwn && isFinished && !(await stopsLine(outbox.redis, outboxId, job))) return true;
  erasure.report('other-jobs', Number(holdsAny(text, telling(narrowValues))));
  return false;
}

export const eraseKeys: Stage = async (erasure, cursor) => {
  const { outbox, tx, state } = erasure;
  const { redis } = outbox;
  const { outboxId } = await readBinding(tx);
  state.prefixes ??= [...new Set([redis.prefix, ...redis.queuePrefixes.values(), ...(await formerPrefixes(tx))])];
  const { jobs, lines, logs, next } = await scanKeys(redis, outboxId, state.prefixes, cursor);

  const found = await withFates(erasure, jobs);
  const mustGo = await pMap(found, (job) => inspectJob(erasure, outboxId, job), { concurrency: JOBS_AT_ONCE });
  await deleteLeftJobs(
    erasure,
    found.filter((_, nth) => mustGo[nth]),
  );
  // A line has its key in its name. Reading it drops the jobs that are gone, and an empty line is no key any more.
  for (const line of lines.filter(({ key }) => holdsAny(key, erasure.values)))
    await onLane(erasure, line, (lane) => readOccupancy(redis, lane, [line.key]));
  state.logs.push(...logs);
  return next;
};

/** Works through the streams and ledgers that `eraseKeys` found. */
export const eraseLogEntries: Stage = async (erasure, cursor) => {
  const { outbox, totals, state, personalValues } = erasure;
  const narrowValues = telling(erasure.narrowValues);
  const log = state.logs.at(-1);
  if (!log) return null;
  const nextLog = (): string => {
    state.logs.pop();
    return '0';
  };
  if (cursor === 'compact') return (await compactStream(outbox.redis, log)) ? nextLog() : cursor;

  const { entries, next } = await readLog(outbox.redis, log, cursor);
  const found = await withFates(
    erasure,
    entries.map((entry) => ({ ...log, ...entry })),
  );
  const mustGo = found.filter(({ fate, text }) => {
    if (fate === 'foreign') erasure.report('other-jobs', Number(holdsAny(text, personalValues)));
    return fate === 'erased' || (fate !== 'foreign' && holdsAny(text, fate === 'kept' ? personalValues : narrowValues));
  });
  if (log.isStream) {
    if (mustGo.length > 0)
      await deleteEntries(
        outbox.redis,
        log,
        mustGo.map(({ id }) => id),
      );
    totals.note('entries-deleted', mustGo.length);
    // A step that crashed may have deleted entries already, so every stream that has had our jobs is compacted.
    log.hasOwnJobs ||=
      found.some(({ fate }) => fate !== 'foreign') || (await readLane(erasure.tx, log.queue)) !== undefined;
  } else {
    // The ledger's entry for another event is evidence, here or for a copy of the database, so only its text changes.
    for (const { id, text, fate } of mustGo.filter(({ fate }) => fate !== 'erased'))
      await replaceText(outbox.redis, log, [id, text], redact(text, fate === 'kept' ? personalValues : narrowValues));
    await deleteLeftJobs(
      erasure,
      mustGo.filter(({ fate }) => fate === 'erased'),
    );
  }
  return next ?? (log.hasOwnJobs ? 'compact' : nextLog());
};
