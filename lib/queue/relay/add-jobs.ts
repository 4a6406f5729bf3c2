import { keyLinesLua } from '../key-lines';
import type { LaneName } from '../keys';
import { laneScript } from '../ledger';
import type { QueueServer } from '../server';

// One atomic call adds a batch of jobs and advances the receipt. It writes what BullMQ's `queue.add` writes, and
// tests/integration/bullmq-versions.test.ts compares the two on BullMQ 5 and 6.

export interface NewJob {
  id: string;
  name: string;
  /** JSON text, stored as it is. */
  data: string;
  /** JSON text, as BullMQ stores a job's options. */
  options: string;
  priority: number;
  key: string | null;
}

export interface Batch {
  owner: string;
  /** The last batch that Postgres has marked. The receipt may forget the jobs up to it. */
  marked: number;
  /** The batch that the receipt must name for this one to be taken. */
  follows: number;
  number: number;
  jobs: readonly NewJob[];
  /** On an ordered queue, how many jobs one key may have in Redis. */
  keyWindow: number | undefined;
  /** On an ordered queue, how many jobs of all keys may wait behind another. */
  maxSuccessors?: number;
  /** On an ordered queue, how many jobs must be runnable before new ones give way to the older jobs in lines. */
  crowd?: number;
}

export type Added =
  /** On an ordered queue, the jobs at the indexes in `turnedAway` were not added, as their keys have no room. */
  | { outcome: 'added'; turnedAway: number[] }
  /** Someone else owns the receipt, or Redis went back in time. Nothing was added. */
  | { outcome: 'stale' }
  /** Earlier jobs have dropped out of the wait list, and must be sent again first. Nothing was added. */
  | { outcome: 'wait-list-lost' }
  /** The jobs before this one were added, and the receipt names them. */
  | { outcome: 'refused'; index: number; error: string };

/** These two give the script `hasRoom`, which says whether a job may be added now, and `queueJob`. */
const unorderedLua = `
local function hasRoom() return true end
local function queueJob(id, priority)
  if priority == '0' then
    waiting[#waiting + 1] = id
  else
    call('ZADD', prioritized, priority * 0x100000000 + call('INCR', prefix .. 'pc') % 0x100000000, id)
  end
  return 'waiting'
end`;

const RELEASES_PER_NEWCOMER = 20;

const orderedLua = `${keyLinesLua}
local window, maxSuccessors, crowd = unpack(cjson.decode(ARGV[7]))
local keys, lines, successors = split(ARGV[12]), {}, call('ZCARD', waitingChildren)

-- BullMQ scores a released job by the counter "pc", which puts it behind all that can run. So that a crowd of new keys
-- does not get ahead of older jobs in lines, its jobs leave the counter alone and are scored ahead of it: one for every
-- ${RELEASES_PER_NEWCOMER} releases, and no further than twice the releases that the jobs now in lines need.
local roomBeforeCrowd, lastScores = crowd - call('ZCARD', prioritized), {}
local function admit(id, priority)
  local base = baseScore(priority)
  local now = base + (call('GET', prefix .. 'pc') or 0) % 0x100000000
  local last = lastScores[base]
    or tonumber(call('ZREVRANGEBYSCORE', prioritized, base + 0xffffffff, base, 'WITHSCORES', 'LIMIT', 0, 1)[2]) or base
  roomBeforeCrowd = roomBeforeCrowd - 1
  if roomBeforeCrowd >= 0 and last <= now then
    lastScores[base] = now + 1
    return makeRunnable(id, priority)
  end
  -- The first term is the least score that keeps new jobs in their own order.
  lastScores[base] = math.max(last * (1 + 2 ^ -52), math.min(math.max(last, now) + ${RELEASES_PER_NEWCOMER}, now + 2 * successors))
  call('ZADD', prioritized, lastScores[base], id)
end

local function readLine(name)
  local last = call('LINDEX', name, '-1')
  local job = last and call('HMGET', prefix .. last, 'timestamp', 'adopted', 'processedOn') or {}
  return { name = name, length = last and call('LLEN', name) or 0, last = last, mayLink = job[1] and not job[2], hasBegun = job[3] }
end
-- A job can be put behind one that has not begun, whatever has become of those ahead.
local function openLine(name)
  local line = readLine(name)
  if not line.last or line.mayLink and not line.hasBegun and line.length < window * 0.75 then return line end
  if advance(name) then return { length = window } end
  return readLine(name)
end
local function hasRoom(i)
  if keys[i] == '' then return true end
  lines[keys[i]] = lines[keys[i]] or openLine(lineOf(keys[i]))
  return lines[keys[i]].length < (successors < maxSuccessors and window or 1)
end
local function queueJob(id, priority, i)
  local line = lines[keys[i]]
  local previous = line and line.last
  if line then
    if line.mayLink then link(previous, id, priority) end
    line.length, line.last, line.mayLink = call('RPUSH', line.name, id), id, true
  end
  if not previous then
    admit(id, priority)
    return 'waiting'
  end
  successors, behind[#behind + 1], behind[#behind + 2] = successors + 1, timestamp, id
  return 'waiting-children'
end`;

const addLua = (queueingLua: string): string => `
local owner, marked, follows, batch, timestamp = unpack(ARGV, 2, 6)
local meta, events, marker, prioritized = prefix .. 'meta', prefix .. 'events', prefix .. 'marker', prefix .. 'prioritized'

local state = call('HMGET', receipt, 'owner', 'last')
if state[1] ~= owner or (state[2] or '0') ~= follows then return { 'stale' } end

-- An error undoes nothing, so what can be foreseen is refused before the first write.
local isFirstOfTurn = follows == marked
for key, expected in pairs(isFirstOfTurn and { [wait] = 'list', [paused] = 'list', [events] = 'stream', [marker] = 'zset', [prioritized] = 'zset' } or {}) do
  local found = call('TYPE', key).ok
  if found ~= 'none' and found ~= expected then
    return redis.error_reply('WRONGTYPE ' .. key .. ' is a ' .. found .. ', where BullMQ keeps a ' .. expected)
  end
end
if isWaitListLost() then return { 'wait-list-lost' } end
local isPaused, concurrency, maxEvents, version = unpack(call('HMGET', meta, 'paused', 'concurrency', 'opts.maxLenEvents', 'version'))
local isStopped = isPaused or concurrency and call('LLEN', prefix .. 'active') >= tonumber(concurrency)

local ARGV, count, find, sub = ARGV, #ARGV - 12, string.find, string.sub
local function split(column)
  local values, from = {}, 1
  for i = 1, count do
    local to = find(column, '\\0', from, true) or 0
    values[i], from = sub(column, from, to - 1), to + 1
  end
  return values
end
local ids, names, options, priorities = split(ARGV[8]), split(ARGV[9]), split(ARGV[10]), split(ARGV[11])
local jobKeys, isDuplicate, refusal = {}, {}
for i = 1, count do jobKeys[i] = prefix .. ids[i] end
if call('EXISTS', unpack(jobKeys)) > 0 then
  for i = 1, count do
    local found = call('TYPE', jobKeys[i]).ok
    if found ~= 'none' and found ~= 'hash' then
      count, refusal = i - 1, 'Redis already has a ' .. found .. " under the job's key " .. jobKeys[i] .. '.'
      break
    end
    isDuplicate[i] = found == 'hash'
  end
end

-- BullMQ 5 keeps a paused queue's jobs in another list, and resumes by renaming that over the wait list.
-- BullMQ 6 resumes by joining the two, so the other list is the safe one unless the queue is known to be run by 6.
-- Our jobs are never split between them: a resume would reorder them, or drop the older ones and keep the newest.
local function targetList()
  if not isPaused then return wait end
  local newest = call('HGET', receipt, 'newest')
  if newest and call('LPOS', wait, newest) then return wait end
  if call('EXISTS', paused) == 1 then return paused end
  local major = tonumber(string.match(version or '', '^bullmq:(%d+)')) or 0
  return (call('EXISTS', wait) == 1 or major >= 6) and wait or paused
end

local stored, waiting, behind, added, turnedAway, runnable = {}, {}, {}, {}, {}, 0
${queueingLua}

local function addJobs()
  call('INCRBY', prefix .. 'id', count)
  if isFirstOfTurn then openLedger() end
  for i = 1, count do
    local id, key, priority = ids[i], jobKeys[i], priorities[i]
    if isDuplicate[i] then
      -- Redis may have evicted the job's entry, or all of the job but what a consumer wrote on taking its id.
      if not (call('HEXISTS', key, 'timestamp') == 1 and call('ZSCORE', prefix .. 'completed', id)) then enterJob(key) end
      call('XADD', events, '*', 'event', 'duplicated', 'jobId', id)
      added[#added + 1] = id
    elseif not hasRoom(i) then
      turnedAway[#turnedAway + 1] = i - 1
    else
      stored[#stored + 1], added[#added + 1] = key, id
      call('HMSET', key, 'name', names[i], 'data', ARGV[12 + i], 'opts', options[i], 'timestamp', timestamp, 'delay', '0',
        'priority', priority, 'parentKey', ledger, 'parent', parentJson)
      call('XADD', events, '*', 'event', 'added', 'jobId', id, 'name', names[i])
      local event = queueJob(id, priority, i)
      call('XADD', events, '*', 'event', event, 'jobId', id)
      if event == 'waiting' then runnable = runnable + 1 end
    end
  end
  if #behind > 0 then call('ZADD', prefix .. 'waiting-children', unpack(behind)) end
  if not maxEvents then call('HSET', meta, 'opts.maxLenEvents', 10000) end
  call('XTRIM', events, 'MAXLEN', '~', maxEvents or 10000)
  if #stored > 0 then countEntries(call('SADD', unfinished, unpack(stored))) end
  -- A marker wakes one idle worker, and before BullMQ 5.27 that worker wakes no other. "1" is for delayed jobs.
  for i = 1, isStopped and 0 or math.min(runnable, 64) do call('ZADD', marker, 0, i == 1 and '0' or i) end
  local fields = { 'last', batch, batch, table.concat(added, ',') }
  if #waiting > 0 then
    call('LPUSH', targetList(), unpack(waiting))
    fields[5], fields[6] = 'newest', waiting[#waiting]
  end
  call('HSET', receipt, unpack(fields))
end

local isWhole, failure = true
if count > 0 then isWhole, failure = pcall(addJobs) end
if isWhole and not refusal then
  for _, field in ipairs(isFirstOfTurn and call('HKEYS', receipt) or {}) do
    if (tonumber(field) or math.huge) <= tonumber(marked) then call('HDEL', receipt, field) end
  end
  return { 'added', turnedAway }
end

-- The next batch is on its way already, and must not overtake this one.
call('HDEL', receipt, 'owner')
if isWhole then return { 'refused', count, refusal } end
-- A job that is stored but not queued would pass for a duplicate at the next try.
for _, key in ipairs(stored) do
  call('DEL', key)
  redis.pcall('ZREM', prioritized, sub(key, #prefix + 1))
end
return redis.error_reply(type(failure) == 'table' and failure.err or tostring(failure))`;

const NO_LIMIT = Number.MAX_SAFE_INTEGER;

type Reply = ['added', number[]] | ['refused', number, string] | ['stale' | 'wait-list-lost'];
const addUnordered = laneScript<Reply>('outdeckAddJobs', addLua(unorderedLua));
const addOrdered = laneScript<Reply>('outdeckAddOrderedJobs', addLua(orderedLua));

/** Adds a batch in order. After a throw, only the receipt can tell whether it was added. */
export async function addJobs(redis: QueueServer, lane: LaneName, batch: Batch): Promise<Added> {
  const { owner, marked, follows, number, jobs, keyWindow, maxSuccessors = NO_LIMIT, crowd = NO_LIMIT } = batch;
  // Each argument costs both sides more than splitting does, so the short fields travel as columns.
  // Text from Postgres never holds a NUL.
  const column = (field: keyof NewJob): string => jobs.map((job) => job[field] ?? '').join('\0');
  const columns = [column('id'), column('name'), column('options'), column('priority'), keyWindow ? column('key') : ''];
  const windows = JSON.stringify([keyWindow ?? 0, maxSuccessors, crowd]);
  const args = [owner, marked, follows, number, Date.now(), windows, ...columns, ...jobs.map((job) => job.data)];
  const reply = await (keyWindow ? addOrdered : addUnordered)(redis, lane, args);
  if (reply[0] === 'added') return { outcome: 'added', turnedAway: reply[1] };
  return reply[0] === 'refused' ? { outcome: 'refused', index: reply[1], error: reply[2] } : { outcome: reply[0] };
}
