import type { LaneName } from '../keys';
import { laneScript } from '../ledger';
import type { QueueServer } from '../server';

export type JobState =
  /** `untouched` has never been given to a consumer. `removed` was removed on purpose. `lost` will never run. */
  | { state: 'untouched' | 'open' | 'completed' | 'removed' | 'lost' }
  | { state: 'failed'; error: string; attempts: number | null };

export interface AskedJob {
  jobId: string;
  /** Null for a job that is known to have failed. Its error is then not read again. */
  batch: number | null;
}

const read = laneScript<(string | [string, string])[] | null>(
  'outdeckJobStates',
  `
local newestBatch, isThorough = tonumber(ARGV[2]), ARGV[3] == '1'
if (tonumber(call('HGET', receipt, 'last')) or 0) < newestBatch then return nil end
local _, incomplete = openLedger()

-- For each id in a list, that list and the id's index in it.
local listed, indexes
local function inLists()
  if listed then return listed end
  listed, indexes = {}, {}
  for _, list in ipairs({ wait, paused, prefix .. 'active' }) do
    for i, id in ipairs(call('LRANGE', list, 0, -1)) do listed[id], indexes[id] = list, i - 1 end
  end
  return listed
end
-- Reading a long wait list would hold Redis up. A job that has dropped out of it is found when the list is shorter.
local mayReadLists = isThorough or call('LLEN', wait) + call('LLEN', paused) <= 2000
local function isQueued(id)
  return not mayReadLists or inLists()[id] or isInSortedSet(id)
end

-- A job with no entry may have left an event: version 0.1.0 added it, or another copy of the database took its entry.
local streamed
local function endingInStream(id)
  if not streamed then
    streamed = {}
    for _, stream in ipairs({ prefix .. 'events', pastFailures }) do
      for _, entry in ipairs(call('XREVRANGE', stream, '+', '-', 'COUNT', 20000)) do
        local event = {}
        for i = 1, #entry[2], 2 do event[entry[2][i]] = entry[2][i + 1] end
        if event.event == 'completed' or event.event == 'failed' then streamed[event.jobId] = streamed[event.jobId] or event end
      end
    end
  end
  return streamed[id]
end

local unlisted = {}
-- A consumer that takes an evicted job's id makes an empty job of it. Nothing of that may meet the job that is sent again.
local function clearAway(id, key)
  call('DEL', key, key .. ':lock')
  if inLists()[id] then unlisted[#unlisted + 1] = id end
  for _, set in ipairs({ 'prioritized', 'delayed', 'completed', 'failed' }) do call('ZREM', prefix .. set, id) end
  return 'lost'
end

local function failed(batch, reason, attempts)
  return { batch and string.sub(reason or '', 1, 8000) or '', attempts or '' }
end

local function stateOfMissing(id, key, batch)
  if call('HEXISTS', completions, key) == 1 then return 'completed' end
  if call('HEXISTS', failures, key) == 1 then return failed(batch, batch and call('HGET', failures, key)) end
  if not batch then return 'removed' end
  if call('SISMEMBER', unfinished, key) == 1 then return clearAway(id, key) end
  local ending = endingInStream(id)
  if ending and ending.event == 'failed' then return failed(batch, ending.failedReason) end
  -- A completion in the stream may be that of an empty job, unless the ledger is whole.
  if batch <= incomplete then return clearAway(id, key) end
  return ending and 'completed' or 'removed'
end

local function stateOf(id, batch)
  local key = prefix .. id
  local job = redis.pcall('HMGET', key, 'timestamp', 'processedOn', 'finishedOn', 'atm')
  if job.err and not string.find(job.err, 'WRONGTYPE') then error(job) end
  if not job[1] then return stateOfMissing(id, key, batch) end
  if job[3] and (call('ZSCORE', prefix .. 'completed', id) or call('HEXISTS', completions, key) == 1) then return 'completed' end
  local hasFailed = job[3] and (call('ZSCORE', prefix .. 'failed', id) or not isQueued(id))
  -- A failed job goes back into the ledger too, because someone may retry it in BullMQ.
  if call('SISMEMBER', unfinished, key) == 0 then
    countEntries(-call('HDEL', hasFailed and completions or failures, key))
    enterJob(key)
  end
  if hasFailed then return failed(batch, batch and call('HGET', key, 'failedReason'), job[4]) end
  if batch and not isQueued(id) then return clearAway(id, key) end
  return job[2] and 'open' or 'untouched'
end

local states = {}
for i = 4, #ARGV, 2 do states[#states + 1] = stateOf(ARGV[i], tonumber(ARGV[i + 1])) end

-- LREM reads a list from its end, so the lost ids all get one name and each list is read once.
local counts = {}
for _, id in ipairs(unlisted) do
  call('LSET', listed[id], indexes[id], 'outdeck-lost')
  counts[listed[id]] = (counts[listed[id]] or 0) + 1
end
for list, count in pairs(counts) do call('LREM', list, -count, 'outdeck-lost') end
return states`,
);

/**
 * The jobs' states, or nothing if the receipt is behind them: the relay then sends them again.
 * With `thorough`, it looks for each job in the wait list however long that is.
 */
export async function readJobStates(
  redis: QueueServer,
  lane: LaneName,
  jobs: readonly AskedJob[],
  { thorough = false } = {},
): Promise<JobState[] | undefined> {
  const newestBatch = jobs.reduce((newest, { batch }) => Math.max(newest, batch ?? 0), 0);
  const asked = jobs.flatMap(({ jobId, batch }) => [jobId, batch ?? '']);
  const states = await read(redis, lane, [newestBatch, Number(thorough), ...asked]);
  return states?.map((state) =>
    typeof state === 'string'
      ? ({ state } as JobState)
      : { state: 'failed', error: state[0], attempts: Number(state[1]) || null },
  );
}

const readLastStacks = laneScript<string[]>(
  'outdeckStacks',
  `
local stacks = {}
for i = 2, #ARGV do
  -- BullMQ keeps one stack for each attempt, as a JSON array.
  local isRead, all = pcall(cjson.decode, redis.pcall('HGET', prefix .. ARGV[i], 'stacktrace') or '[]')
  local last = isRead and type(all) == 'table' and all[#all]
  stacks[i - 1] = type(last) == 'string' and string.sub(last, 1, 8000) or ''
end
return stacks`,
);

/** The start of each job's last stack, or '' where the job is gone. */
export function readStacks(redis: QueueServer, lane: LaneName, jobIds: readonly string[]): Promise<string[]> {
  return readLastStacks(redis, lane, jobIds);
}
