import { removeJob } from 'bullmq/dist/cjs/scripts/removeJob-2.js';
import { queueKey, slotGuardKey } from './keys';
import { luaScript } from './script';
import type { QueueServer } from './server';

/** Lua that defines `removeJob(prefix, id)` as BullMQ's own script, for use inside a larger one. */
export const defineRemoveJob = `
local function bullmqRemoveJob(KEYS, ARGV)
${removeJob.content}
end
local function removeJob(prefix, id)
  bullmqRemoveJob({ prefix .. id, prefix .. 'repeat' }, { id, '0', prefix })
end`;

// Each script below takes the prefix of a queue's keys and then job ids, and gives the ids that it left alive.
// BullMQ's own removal takes a job in any state but active, so the check and the removal must be one step.

const removeIfFailed = luaScript<string[]>(
  'outdeckRemoveIfFailed',
  `
${defineRemoveJob}
local prefix, alive = ARGV[1], {}
for i = 2, #ARGV do
  local id = ARGV[i]
  if redis.call('ZSCORE', prefix .. 'failed', id) then removeJob(prefix, id) end
  if redis.call('EXISTS', prefix .. id) == 1 then alive[#alive + 1] = id end
end
return alive`,
);

const removeIfWaiting = luaScript<string[]>(
  'outdeckRemoveIfWaiting',
  `
${defineRemoveJob}
local prefix, alive = ARGV[1], {}
local function isIn(set, id) return redis.call('ZSCORE', prefix .. set, id) end
local function takeFrom(list, id) return redis.call('LREM', prefix .. list, -1, id) == 1 end
for i = 2, #ARGV do
  local id = ARGV[i]
  if redis.call('EXISTS', prefix .. id) == 1 and not isIn('completed', id) then
    if isIn('failed', id) or redis.call('LPOS', prefix .. 'active', id) then alive[#alive + 1] = id
    else
      -- BullMQ reads the whole wait list to remove one job. This search starts at the oldest job and stops at the
      -- match, and BullMQ then finds the job in a sorted set.
      if not (isIn('delayed', id) or isIn('prioritized', id)) and (takeFrom('wait', id) or takeFrom('paused', id)) then
        redis.call('ZADD', prefix .. 'delayed', 0, id)
      end
      removeJob(prefix, id)
      if redis.call('EXISTS', prefix .. id) == 1 then alive[#alive + 1] = id end
    end
  end
end
return alive`,
);

/** Redis serves nobody else during a script, so each call takes few jobs. */
const removals = {
  failed: { script: removeIfFailed, jobsPerCall: 250 },
  waiting: { script: removeIfWaiting, jobsPerCall: 50 },
};

/**
 * Removes those of the jobs that are in `state`, and gives the ids of those that have moved on: a failed job that was
 * retried in BullMQ, or a waiting one that runs or has failed. A missing job counts as removed, so the call can be
 * repeated after a crash.
 */
export async function removeJobs(
  redis: QueueServer,
  queue: string,
  state: keyof typeof removals,
  jobIds: string[],
): Promise<string[]> {
  const { script, jobsPerCall } = removals[state];
  // The declared keys tell a Redis Cluster which node has the queue.
  const keys = [queueKey(redis.prefixOf(queue), queue, 'failed'), slotGuardKey(redis.prefixOf(queue), queue)];
  const prefix = queueKey(redis.prefixOf(queue), queue, '');
  const alive: string[] = [];
  for (let from = 0; from < jobIds.length; from += jobsPerCall) {
    const some = jobIds.slice(from, from + jobsPerCall);
    alive.push(...(await redis.use((client) => script(client, keys, [prefix, ...some]))));
  }
  return alive;
}
