import { DELAYED_SCORES_PER_MS, type LaneName } from '../keys';
import { laneScript } from '../ledger';
import type { QueueServer } from '../server';

/** Lua for a `laneScript`. `runningJobs()` gives the id and the start of each of the ledger's active jobs. */
export const runningJobsLua = `
local function runningJobs()
  local jobs = {}
  for _, id in ipairs(call('LRANGE', prefix .. 'active', -5000, -1)) do
    local startedAt = call('SISMEMBER', unfinished, prefix .. id) == 1 and call('HGET', prefix .. id, 'processedOn')
    if startedAt then jobs[#jobs + 1] = { id, tonumber(startedAt) } end
  end
  return jobs
end`;

export interface UnfinishedJobs {
  /** The index of the first of the given jobs that has not finished, or -1. */
  first: number;
  /** No more jobs than this are unfinished. Infinite where Redis has lost the ledger. */
  atMost: number;
  running: number;
  /** About how many wait for a later time, as in back-off. Infinite where all others wait for those. */
  deferred: number;
  oldestStartedMs: number | undefined;
}

const read = laneScript<[number, number, number, number, number]>(
  'outdeckUnfinishedJobs',
  `${runningJobsLua}
local entries = call('SCARD', unfinished)
local function isUnfinished(id)
  local added, finished = unpack(call('HMGET', prefix .. id, 'timestamp', 'finishedOn'))
  if added then return not finished end
  -- A job that is missing without a record of its end is lost, and has yet to run.
  return (entries == 0 or call('SISMEMBER', unfinished, prefix .. id) == 1) and call('EXISTS', ledger .. ':gate:' .. id .. ':processed') == 0
end
local first = -1
for i = 3, #ARGV do
  if isUnfinished(ARGV[i]) then
    first = i - 3
    break
  end
end
local running, oldest = runningJobs()
for _, job in ipairs(running) do oldest = math.min(oldest or job[2], job[2]) end
-- Some delayed jobs may be other producers', so a sample gives the ledger's share.
local delayed = prefix .. 'delayed'
local later, sample, own = call('ZCOUNT', delayed, ARGV[2], '+inf'), call('ZRANGE', delayed, ARGV[2], '+inf', 'BYSCORE', 'LIMIT', 0, 100), 0
for _, id in ipairs(sample) do own = own + call('SISMEMBER', unfinished, prefix .. id) end
local isAtRest = own > 0 and later == call('ZCARD', delayed) and call('EXISTS', wait, paused, prefix .. 'prioritized', prefix .. 'active') == 0
return { first, entries - 1, #running, oldest or 0, isAtRest and -1 or later * own / math.max(1, #sample) }`,
);

/** What Redis says now, which may be ahead of what workers have recorded. It changes nothing. */
export async function readUnfinishedJobs(
  redis: QueueServer,
  lane: LaneName,
  jobIds: readonly string[],
): Promise<UnfinishedJobs> {
  // A delayed job's score is its due time, shifted left by 12 bits.
  const [first, entries, running, oldest, deferred] = await read(redis, lane, [
    Date.now() * DELAYED_SCORES_PER_MS,
    ...jobIds,
  ]);
  return {
    first,
    atMost: entries < 0 ? Infinity : entries,
    running,
    deferred: deferred < 0 ? Infinity : deferred,
    oldestStartedMs: oldest || undefined,
  };
}
