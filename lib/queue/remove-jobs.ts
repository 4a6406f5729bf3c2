import { removeJob } from 'bullmq/dist/cjs/scripts/removeJob-2.js';
import { queueKey } from './keys';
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

/**
 * KEYS: the queue's failed set. ARGV: the prefix of its job keys, then job ids. Gives the ids that are alive elsewhere.
 * BullMQ's own removal takes a job in any state but active, so the check and the removal must be one step.
 */
const removeIfFailed = luaScript<string[]>(
  'outdeckRemoveIfFailed',
  `
${defineRemoveJob}
local prefix, alive = ARGV[1], {}
for i = 2, #ARGV do
  local id = ARGV[i]
  if redis.call('ZSCORE', KEYS[1], id) then removeJob(prefix, id) end
  if redis.call('EXISTS', prefix .. id) == 1 then alive[#alive + 1] = id end
end
return alive`,
);

/** Redis serves nobody else during a script. */
const JOBS_PER_CALL = 250;

/**
 * Removes those of the jobs that have failed, and gives the ids of those that someone has retried in BullMQ since.
 * A job that is missing counts as removed, so the call can be repeated after a crash.
 */
export async function removeFailedJobs(redis: QueueServer, name: string, jobIds: string[]): Promise<string[]> {
  const [failed, prefix] = [queueKey(redis.prefix, name, 'failed'), queueKey(redis.prefix, name, '')];
  const alive: string[] = [];
  for (let from = 0; from < jobIds.length; from += JOBS_PER_CALL) {
    const some = jobIds.slice(from, from + JOBS_PER_CALL);
    alive.push(...(await redis.use((client) => removeIfFailed(client, [failed], [prefix, ...some]))));
  }
  return alive;
}
