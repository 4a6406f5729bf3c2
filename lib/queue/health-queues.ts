import { isOutdeckError } from '@/lib/domain/errors';
import type { JobCounts } from '@/lib/domain/health';
import { queueNameProblem } from '@/lib/domain/jobs';
import { masterNodes, unlessRefused } from './health-server';
import type { QueueServer } from './server';

export interface QueueReport extends JobCounts {
  /** When the next job was added. Read only while jobs wait and none is being processed. */
  unattendedSince: Date | undefined;
}

/** One CLIENT LIST serves every queue, where BullMQ's `getWorkers` would fetch it once for each. */
function clientNames(server: QueueServer): Promise<string[] | undefined> {
  return server.use(async (client) => {
    const lists = await unlessRefused(Promise.all(masterNodes(client).map((node) => node.client('LIST'))));
    const clients = lists?.join('\n').matchAll(/ name=(\S+) .*? db=(\d+) /g);
    return (
      clients && [...clients].flatMap(([, name = '', db]) => (Number(db) === server.target.options.db ? name : []))
    );
  });
}

function inspectQueue(server: QueueServer, name: string, clients: string[] | undefined): Promise<QueueReport> {
  return server.useQueue(name, async (queue) => {
    const [counts, paused] = await Promise.all([queue.getJobCounts(), queue.isPaused()]);
    const { active = 0, delayed = 0, failed = 0, completed = 0 } = counts;
    // Where BullMQ 5 has paused the queue, its jobs wait in a list that BullMQ 6 does not count.
    const setAside = paused ? await server.use((client) => client.llen(queue.toKey('paused'))) : 0;
    const waiting = (counts.waiting ?? 0) + (counts.prioritized ?? 0) + setAside;
    const [next] =
      setAside > 0
        ? await server.use((client) => client.lrange(queue.toKey('paused'), -1, -1))
        : waiting > 0 && active === 0
          ? await queue.getRanges(['waiting', 'prioritized'], 0, 0, true)
          : [];
    const addedAt = next && (await server.use((client) => client.hget(queue.toKey(next), 'timestamp')));
    const own = queue.getBackend().clientName();
    const consumers = clients?.filter((client) => client === own || client.startsWith(`${own}:w:`)).length ?? null;
    const unattendedSince = addedAt ? new Date(Number(addedAt)) : undefined;
    return { waiting, active, delayed, failed, completed, paused, consumers, unattendedSince };
  });
}

/** BullMQ's view of each queue. One that has no valid name, or whose keys Redis refuses, is left out. */
export async function inspectQueues(server: QueueServer, names: string[]): Promise<Map<string, QueueReport>> {
  const reports = new Map<string, QueueReport>();
  const valid = names.filter((name) => !queueNameProblem(name));
  if (valid.length === 0) return reports;
  const clients = await clientNames(server);
  await Promise.all(
    valid.map(async (name) => {
      try {
        reports.set(name, await inspectQueue(server, name, clients));
      } catch (error) {
        // Whether Redis as a whole is well was asked before. One queue's error must not overrule that.
        if (!isOutdeckError(error)) throw error;
      }
    }),
  );
  return reports;
}

/** On a busy machine loading BullMQ takes seconds, which must not be mistaken for a silent Redis. */
export async function loadBullmq(): Promise<void> {
  await import('bullmq');
}

const SAMPLED_JOBS = 5;

/** About how much memory a queue's finished jobs take, from the size of the newest few. */
export function finishedJobBytes(server: QueueServer, name: string, finished: number): Promise<number> {
  return server.useQueue(name, async (queue) => {
    const ids = await queue.getRanges(['completed', 'failed'], 0, SAMPLED_JOBS - 1);
    const sizes = await server.use((client) =>
      Promise.all(ids.map((id) => unlessRefused(client.memory('USAGE', queue.toKey(id))))),
    );
    return (finished * sizes.reduce<number>((sum, size) => sum + (size ?? 0), 0)) / Math.max(1, ids.length);
  });
}
