import { z } from 'zod';
import { ERASED_JSON } from '@/lib/domain/erased-values';
import { OutdeckError } from '@/lib/domain/errors';
import { storableText } from '@/lib/domain/failures';
import type { FailedAttempt } from '@/lib/domain/finish';
import { jobIdOf } from '@/lib/domain/jobs';
import {
  type JobState,
  mapStrings,
  messageDetailShape,
  shownPayload,
  type TimelineEntry,
} from '@/lib/domain/message-detail';
import { type Message, messageIdShape } from '@/lib/domain/messages';
import { type Masks, masksFor } from '@/lib/domain/payloads/mask';
import { isErasedOriginal } from '@/lib/domain/payloads/scrub';
import { readLiveJob } from '@/lib/queue/job-state';
import { readFailedAttempts } from '@/lib/queue/outcomes/attempts';
import { readChain } from '@/lib/store/search/chain';
import { type MessageRecord, readMessageRecord, type Step } from '@/lib/store/search/detail';
import { maskMessage, scrubbersFor } from '@/lib/store/search/masking';
import { searching } from '@/lib/store/search/scope';
import { firstOfKey } from '../held-keys';
import { outboxInput, outboxOperation } from '../operation';
import { loadBinding } from '../relay/binding';
import { shownChain } from './chain';

export function noSuchMessage(id: string): OutdeckError {
  return new OutdeckError('NOT_FOUND', `There is no message ${id}. Retention or a purge may have removed it.`);
}

/** The payload as it was before an edit. */
function originalOf({ detail }: Step): string | undefined {
  if (typeof detail?.original !== 'string') return undefined;
  return isErasedOriginal(detail.original) ? ERASED_JSON : detail.original;
}

function shownStep(step: Step, masks: Masks, scrub: (text: string) => string): TimelineEntry {
  const { original: _, ...rest } = step.detail ?? {};
  const original = originalOf(step);
  const shown = original === undefined ? undefined : shownPayload(original, masks);
  const detail = {
    // The rest are Outdeck's own times, ids and queues, which a masked value such as 2027 must not garble.
    ...rest,
    ...(shown && { original: shown.text, originalTruncated: shown.truncated }),
  };
  return {
    ...step,
    at: step.at.toISOString(),
    note: step.note && scrub(step.note),
    detail: step.detail && detail,
  };
}

/** "Completed" is shown only where it was seen: a job that is merely gone may have been removed unrun. */
function timelineOf(
  { message, queuedAt, startedAt, finishedAt, steps: stored }: MessageRecord,
  steps: TimelineEntry[],
  job: JobState | null,
): TimelineEntry[] {
  const moment = (kind: TimelineEntry['kind'], at: string | null): TimelineEntry => ({
    kind,
    at,
    actor: null,
    note: null,
    detail: null,
  });
  const queued = message.state === 'sent' ? message.since : queuedAt?.toISOString();
  // A job that failed or was lost has left its time in that step.
  const earlier = stored.flatMap(({ detail }) =>
    typeof detail?.sentAt === 'string' ? new Date(detail.sentAt).toISOString() : [],
  );
  const middle = [
    ...[...new Set([...earlier, ...(queued ? [queued] : [])])].map((at) => moment('queued', at)),
    ...steps,
  ];
  const completed = message.outcome === 'completed' || job?.state === 'completed';
  const started = job?.processedAt ?? startedAt?.toISOString();
  const completion = {
    ...moment('completed', job?.finishedAt ?? finishedAt?.toISOString() ?? null),
    detail: started ? { startedAt: started } : null,
  };
  return [
    moment('committed', message.createdAt),
    ...middle
      .sort((a, b) => Date.parse(a.at ?? '') - Date.parse(b.at ?? ''))
      .map((entry) => (entry.detail?.isTimeKnown === false ? { ...entry, at: null } : entry)),
    ...(completed ? [completion] : []),
  ];
}

/** The attempts that the job tells of and no worker has recorded. A job that is gone tells of none. */
function unrecordedAttempts({ message, queuedAt, steps }: MessageRecord, attempts: FailedAttempt[]): Step[] {
  const sentMs = queuedAt?.getTime() ?? Date.parse(message.since);
  const recorded = steps
    .filter(({ detail }) => typeof detail?.sentAt === 'string' && Date.parse(detail.sentAt) === sentMs)
    .map(({ detail }) => detail?.attempt ?? detail?.attempts);
  return attempts
    .filter(({ attempt }) => !recorded.includes(attempt))
    .map(({ attempt, error, atMs, isTimeKnown }) => ({
      kind: 'consumer-attempt-failed',
      at: new Date(Math.max(atMs, sentMs)),
      actor: null,
      note: error && storableText(error),
      detail: { attempt, isTimeKnown },
    }));
}

/** BullMQ's word is a moment ahead of what workers have recorded. */
function liveProgress({ progress }: Message, job: JobState | null): Message['progress'] {
  if (progress === null || progress === 'done' || !job || ['unknown', 'absent', 'failed'].includes(job.state))
    return progress;
  if (job.state === 'completed') return 'done';
  return job.state === 'active' ? 'running' : 'waiting';
}

export const get = outboxOperation('viewer')
  .route({
    method: 'GET',
    path: '/outboxes/{outbox}/messages/{id}',
    summary: 'Show a message and its history',
    tags: ['Messages'],
  })
  .input(z.object({ ...outboxInput, id: messageIdShape }))
  .output(messageDetailShape)
  .handler(async ({ input: { id }, context: { outbox, actor } }) => {
    const masks = masksFor(outbox, actor);
    const [record, chain] = await searching(
      outbox.db,
      masks,
      async (scope) => [await readMessageRecord(scope, id), await readChain(scope, id)] as const,
    );
    if (!record) throw noSuchMessage(id);
    const { message, payload, originals: _, steps, stepCount, ...rest } = record;
    const hasJob = message.state === 'sent' || message.cause === 'consumer';
    if (hasJob) await loadBinding(outbox);
    const job = hasJob
      ? await readLiveJob(outbox.redis, message.queue, jobIdOf(message.eventId, record.delivery))
      : null;
    const failedAttempts = job?.attemptsMade ? await readFailedAttempts(outbox.redis, message.queue, job.id) : [];

    const isBehindKey = job?.state === 'waiting-children' && job.processedAt === null && message.key !== null;
    const waitsFor = isBehindKey ? 'key' : record.waitsFor;
    const ahead =
      waitsFor === 'key' && !record.blockedBy
        ? await firstOfKey(outbox, message.queue, message.key ?? '')
        : record.blockedBy;

    const scrubber = (await scrubbersFor(outbox.db, masks, [record]))(record);
    const scrub = (text: string): string => scrubber.text(text);
    // The others share its key and often its tenant, though their own payloads may not hold the masked value.
    const scrubbed = (other: Message): Message => maskMessage(other, [], scrubber);
    return {
      // The record's key and tenant are unmasked, so the masked message comes after it.
      ...rest,
      waitsFor,
      blockedBy: ahead === id ? null : ahead,
      ...maskMessage(message, masks, scrubber),
      progress: liveProgress(message, job),
      payload: shownPayload(payload, masks),
      headers: scrubber.headers(),
      chain: chain ? await shownChain(outbox, chain, scrubbed) : null,
      related: record.related.map(scrubbed),
      keyEvents: record.keyEvents.map(scrubbed),
      stack: record.stack && scrub(record.stack),
      reason: record.reason && scrub(record.reason),
      eventJob: mapStrings(record.eventJob, (text) => scrubber.name(text)),
      job: job && { ...job, error: job.error && scrub(storableText(job.error)) },
      timeline: timelineOf(
        record,
        [...steps, ...unrecordedAttempts(record, failedAttempts)].map((step) => shownStep(step, masks, scrub)),
        job,
      ),
      earlierSteps: stepCount - steps.length,
    };
  });
