import { queueKey } from '../keys';
import { defineRemoveJob } from '../remove-jobs';
import { luaScript } from '../script';
import type { QueueServer } from '../server';

const JOBS_PER_CALL = 500;

const remove = luaScript<[number, number]>(
  'outdeckRemoveCompleted',
  `
${defineRemoveJob}
local completed, prefix, skip, limit = KEYS[1], ARGV[1], tonumber(ARGV[4]), ARGV[5]
local overflow = redis.call('ZRANGE', completed, -ARGV[3] - 1, -ARGV[3] - 1, 'WITHSCORES')[2]
local cutoff = math.max(tonumber(ARGV[2]), tonumber(overflow) or 0)
local ids = redis.call('ZRANGEBYSCORE', completed, '-inf', cutoff, 'LIMIT', skip, limit)
local removed = 0
for _, id in ipairs(ids) do
  -- Headers may nest deeper than cjson reads, and one such job must not keep all the others.
  local isRead, options = pcall(cjson.decode, redis.call('HGET', prefix .. id, 'opts') or '{}')
  if isRead and options.outdeck and options.removeOnComplete == nil then
    removeJob(prefix, id)
    removed = removed + 1
  end
end
return { #ids, removed }`,
);

export interface Removal {
  finishedBefore: number;
  keepAtMost: number;
  /** How many of the oldest completed jobs are known not to be Outdeck's to remove. */
  skip: number;
}

/** Removes some of Outdeck's own completed jobs. Other producers' stay, as do those whose route sets a removal. */
export async function removeCompletedJobs(
  redis: QueueServer,
  queue: string,
  { finishedBefore, keepAtMost, skip }: Removal,
): Promise<{ skip: number; hasMore: boolean }> {
  const args = [queueKey(redis.prefixOf(queue), queue, ''), finishedBefore, keepAtMost, skip, JOBS_PER_CALL];
  const [seen, removed] = await redis.use((client) =>
    remove(client, [queueKey(redis.prefixOf(queue), queue, 'completed')], args),
  );
  return { skip: skip + seen - removed, hasMore: seen === JOBS_PER_CALL };
}

export async function hasCompletedJobs(redis: QueueServer, queue: string): Promise<boolean> {
  return (await redis.use((client) => client.exists(queueKey(redis.prefixOf(queue), queue, 'completed')))) > 0;
}
