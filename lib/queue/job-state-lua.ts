/**
 * Lua for a `laneScript`, which defines `stateOf(id, batch)`. That gives 'untouched', 'open', 'completed', 'removed',
 * 'lost', or a failure's { error, attempts }. `batch` is nil for a job that is known to have failed.
 */
export const jobStateLua = `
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
local mayReadLists = call('LLEN', wait) + call('LLEN', paused) <= 2000
local function isQueued(id)
  return not mayReadLists or inLists()[id] or isInSortedSet(id)
end

-- Gives a function that finds a job's latest end in a stream. It reads back no further than it must.
local function endingsIn(stream)
  local endings, before, pagesLeft = {}, '+', 80
  return function(id)
    while not endings[id] and pagesLeft > 0 do
      local entries = call('XREVRANGE', stream, before, '-', 'COUNT', 250)
      for _, entry in ipairs(entries) do
        if entry[2][2] == 'completed' or entry[2][2] == 'failed' then
          local event = {}
          for i = 1, #entry[2], 2 do event[entry[2][i]] = entry[2][i + 1] end
          endings[event.jobId] = endings[event.jobId] or event
        end
      end
      if #entries < 250 then pagesLeft = 0 else before, pagesLeft = '(' .. entries[250][1], pagesLeft - 1 end
    end
    return endings[id]
  end
end
local endingInEvents, pastFailure = endingsIn(prefix .. 'events'), endingsIn(pastFailures)

-- Takes the ids of the jobs that were found lost out of their lists. A script must call this before it ends.
-- LREM reads a list from its end, so the ids all get one name and each list is read once.
local unlisted = {}
local function unlistLost()
  local counts = {}
  for _, id in ipairs(unlisted) do
    call('LSET', listed[id], indexes[id], 'outdeck-lost')
    counts[listed[id]] = (counts[listed[id]] or 0) + 1
  end
  for list, count in pairs(counts) do call('LREM', list, -count, 'outdeck-lost') end
  if #unlisted > 0 then unlisted, listed = {}, nil end
end

-- A consumer that takes an evicted job's id makes an empty job of it. Nothing of that may meet the job that is sent again.
local function clearAway(id, key)
  call('DEL', key, key .. ':lock')
  if inLists()[id] then unlisted[#unlisted + 1] = id end
  for _, set in ipairs({ 'prioritized', 'delayed', 'completed', 'failed' }) do call('ZREM', prefix .. set, id) end
  return 'lost'
end

local function hasEvicted() return infoSays('stats', 'evicted_keys:[^0]') end

local function failed(batch, reason, attempts)
  return { batch and string.sub(reason or '', 1, 8000) or '', attempts or '' }
end

local function stateOfMissing(id, key, batch)
  if call('HEXISTS', completions, key) == 1 then return 'completed' end
  if call('HEXISTS', failures, key) == 1 then
    -- BullMQ 5 can retry a job and leave its failure in the ledger. Only the stream then shows that it has completed.
    local ending = endingInEvents(id)
    if not ending or ending.event == 'failed' or hasEvicted() then return failed(batch, batch and call('HGET', failures, key)) end
    call('HDEL', failures, key)
    call('HSET', completions, key, '')
    return 'completed'
  end
  if not batch then return 'removed' end
  if call('SISMEMBER', unfinished, key) == 1 then return clearAway(id, key) end
  -- A job with no entry may have left an event: version 0.1.0 added it, or another copy of the database took its entry.
  local ending = endingInEvents(id) or pastFailure(id)
  if ending and ending.event == 'failed' then return failed(batch, ending.failedReason) end
  -- A completion in the stream may be that of an empty job, unless the ledger is whole.
  if batch <= incomplete then return clearAway(id, key) end
  return ending and 'completed' or 'removed'
end

-- The fields that stateOf read of each job that has finished and is still stored.
local finishedJobs = {}
local function stateOf(id, batch)
  local key = prefix .. id
  local job = redis.pcall('HMGET', key, 'timestamp', 'processedOn', 'finishedOn', 'atm')
  if job.err and not string.find(job.err, 'WRONGTYPE') then error(job) end
  if not job[1] then return stateOfMissing(id, key, batch) end
  if job[3] then finishedJobs[id] = job end
  if job[3] and (call('ZSCORE', prefix .. 'completed', id) or call('HEXISTS', completions, key) == 1) then return 'completed' end
  local hasFailed = job[3] and (call('ZSCORE', prefix .. 'failed', id) or not isQueued(id))
  -- A failed job goes back into the ledger too, because someone may retry it in BullMQ.
  if call('SISMEMBER', unfinished, key) == 0 then
    countEntries(-call('HDEL', hasFailed and completions or failures, key))
    enterJob(key)
  end
  if hasFailed then return failed(batch, batch and call('HGET', key, 'failedReason'), job[4]) end
  if batch and not isQueued(id) and isDropped(job[1]) then return clearAway(id, key) end
  return job[2] and 'open' or 'untouched'
end`;
