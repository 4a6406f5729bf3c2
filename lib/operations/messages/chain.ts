import { type Chain, chainRows, type Link } from '@/lib/domain/chain';
import { jobIdOf } from '@/lib/domain/jobs';
import type { Message } from '@/lib/domain/messages';
import { formatTerm } from '@/lib/domain/query/format';
import { readLiveJob } from '@/lib/queue/job-state';
import type { QueueServer } from '@/lib/queue/server';
import type { StoredChain } from '@/lib/store/search/chain';
import type { Outbox } from '../outbox';
import { loadBinding } from '../relay/binding';

/** Postgres has a job's times once a worker has seen it end. Where it lacks them, Redis may still tell. */
async function withLiveTimes(redis: QueueServer, link: Link & { delivery: string }): Promise<Link> {
  const { state, cause, outcome, queue, eventId } = link.message;
  const mayHaveJob = cause === 'consumer' || (state === 'sent' && outcome === null);
  if (!mayHaveJob || link.startedAt !== null) return link;
  const job = await readLiveJob(redis, queue, jobIdOf(eventId, link.delivery));
  if (!job.processedAt || !['active', 'completed', 'failed'].includes(job.state)) return link;
  const endedAt = job.state !== 'active' && job.finishedAt ? Date.parse(job.finishedAt) : link.endedAt;
  return { ...link, startedAt: Date.parse(job.processedAt), endedAt };
}

/** `scrub` hides the open message's masked values, which its relatives may repeat in their keys and errors. */
export async function shownChain(
  outbox: Outbox,
  { root, total, links, omitted, now }: StoredChain,
  scrub: (message: Message) => Message,
): Promise<Chain> {
  await loadBinding(outbox);
  const timed = await Promise.all(
    links.map((link) => withLiveTimes(outbox.redis, { ...link, message: scrub(link.message) })),
  );
  return { query: formatTerm('chain', root), total, rows: chainRows(timed, root, omitted, Number(now)) };
}
