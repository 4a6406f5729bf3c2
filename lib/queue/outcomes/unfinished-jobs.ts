import type { LaneName } from '../keys';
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
  oldestStartedMs: number | undefined;
}

const read = laneScript<[number, number, number, number]>(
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
for i = 2, #ARGV do
  if isUnfinished(ARGV[i]) then
    first = i - 2
    break
  end
end
local running, oldest = runningJobs()
for _, job in ipairs(running) do oldest = math.min(oldest or job[2], job[2]) end
return { first, entries - 1, #running, oldest or 0 }`,
);

/** What Redis says now, which may be ahead of what workers have recorded. It changes nothing. */
export async function readUnfinishedJobs(
  redis: QueueServer,
  lane: LaneName,
  jobIds: readonly string[],
): Promise<UnfinishedJobs> {
  const [first, entries, running, oldest] = await read(redis, lane, jobIds);
  return { first, atMost: entries < 0 ? Infinity : entries, running, oldestStartedMs: oldest || undefined };
}
