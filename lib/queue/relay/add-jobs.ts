import { addPrioritizedJob } from 'bullmq/dist/cjs/scripts/addPrioritizedJob-9.js';
import { addStandardJob } from 'bullmq/dist/cjs/scripts/addStandardJob-9.js';
import { queueKey, receiptKey } from '../keys';
import { luaScript } from '../script';
import type { QueueServer } from '../server';
import type { LaneName } from './receipts';

// BullMQ's own add scripts run once per job, inside one call that also advances the receipt. That leans on its
// internals, which is why its version is pinned.

export interface NewJob {
  id: string;
  name: string;
  /** JSON text, stored as it is. */
  data: string;
  /** JSON text, as BullMQ stores a job's options. */
  options: string;
  priority: number;
}

export interface Batch {
  owner: string;
  /** The batch that the receipt must name for this one to be taken. */
  follows: number;
  number: number;
  jobs: readonly NewJob[];
}

export type Added =
  | { outcome: 'added' }
  /** Someone else owns the receipt, or Redis went back in time. Nothing was added. */
  | { outcome: 'stale' }
  /** The jobs before this one were added, and the receipt names them. */
  | { outcome: 'refused'; index: number; error: string };

const keyTypes = {
  wait: 'list',
  paused: 'list',
  meta: 'hash',
  id: 'string',
  completed: 'zset',
  delayed: 'zset',
  active: 'list',
  events: 'stream',
  marker: 'zset',
  prioritized: 'zset',
  pc: 'string',
};
const keyNames = Object.keys(keyTypes);

/** Lua would make a script's two dozen local functions anew for every job, so they are lifted out of the loop. */
function asFactory(script: string): string {
  const definitions = /^local function [\s\S]*?^end$/gm;
  return `function(redis, cmsgpack, cjson)
local rcall = redis.call
${script.match(definitions)?.join('\n')}
return function(KEYS, ARGV)
${script.replace(definitions, '')}
end
end`;
}

const add = luaScript<[Added['outcome'], number, string]>(
  'outdeckAddJobs',
  `
local call = redis.call
local receipt = KEYS[#KEYS]
local ${keyNames.join(', ')} = unpack(KEYS)
local owner, follows, batch, jobPrefix, timestamp = unpack(ARGV, 1, 5)

local state = call('HMGET', receipt, 'owner', 'last')
if state[1] ~= owner or (state[2] or '0') ~= follows then return { 'stale' } end

-- An error undoes nothing, so what can be foreseen is refused before the first write.
for i, expected in ipairs({ '${Object.values(keyTypes).join("', '")}' }) do
  local found = call('TYPE', KEYS[i]).ok
  if found ~= 'none' and found ~= expected then
    return redis.error_reply('WRONGTYPE ' .. KEYS[i] .. ' is a ' .. found .. ', where BullMQ keeps a ' .. expected)
  end
end

local ARGV, total, find, sub = ARGV, #ARGV - 9, string.find, string.sub
local function split(column)
  local values, from = {}, 1
  for i = 1, total do
    local to = find(column, '\\0', from, true) or 0
    values[i], from = sub(column, from, to - 1), to + 1
  end
  return values
end
local ids, names, optionsJsons, priorities = split(ARGV[6]), split(ARGV[7]), split(ARGV[8]), split(ARGV[9])
local jobKeys = {}
for i = 1, total do jobKeys[i] = jobPrefix .. ids[i] end
local areAllNew = call('EXISTS', unpack(jobKeys)) == 0

-- Nothing else runs during this call, so what every job would ask or repeat is done once for the batch.
local maxEvents, limits, isMarked
local stored, storedCount, pushed, pushedCount = {}, 0, {}, 0
local function batchingCall(command, key, ...)
  if command == 'HMSET' then
    storedCount = storedCount + 1
    stored[storedCount] = key
  elseif key == events then
  elseif command == 'EXISTS' and areAllNew or key == id then
    return 0
  elseif key == wait then
    pushedCount = pushedCount + 1
    pushed[pushedCount] = ...
    return
  elseif key == marker then
    if isMarked then return end
    isMarked = true
  elseif key == meta and command == 'HGET' then
    maxEvents = maxEvents or call(command, key, ...)
    return maxEvents
  elseif key == meta and command == 'HMGET' then
    limits = limits or call(command, key, ...)
    return limits
  end
  return call(command, key, ...)
end

-- The scripts get their arguments as tables, and the options as the JSON that they already are.
local args, options, optionsJson = { jobPrefix, '', '', timestamp }, { delay = '0' }
local jobArgv = { args, '', options }
local shims = {
  { call = batchingCall },
  { unpack = function(value) return value end },
  { encode = function() return optionsJson end },
}
local addStandard = (${asFactory(addStandardJob.content)})(unpack(shims))
local addPrioritized = (${asFactory(addPrioritizedJob.content)})(unpack(shims))
local standardKeys = { wait, paused, meta, id, completed, delayed, active, events, marker }
local prioritizedKeys = { marker, meta, id, prioritized, delayed, completed, active, events, pc }

-- BullMQ 5 keeps a paused queue's jobs in another list, and resumes by renaming that over the wait list.
-- BullMQ 6 takes jobs from both, so the other list is the safe one unless the queue is known to be run by 6.
local function targetList()
  if call('HEXISTS', meta, 'paused') == 0 then return wait end
  if call('EXISTS', paused) == 1 then return paused end
  local major = string.match(call('HGET', meta, 'version') or '', '^bullmq:(%d+)')
  return (call('EXISTS', wait) == 1 or (tonumber(major) or 0) >= 6) and wait or paused
end

local count = 0
local isWhole, failure = pcall(function()
  for i = 1, total do
    args[2], args[3], jobArgv[2], optionsJson, options.priority = ids[i], names[i], ARGV[9 + i], optionsJsons[i], priorities[i]
    if options.priority == '0' then addStandard(standardKeys, jobArgv) else addPrioritized(prioritizedKeys, jobArgv) end
    count = i
  end
end)
local foundType = not isWhole and call('TYPE', jobKeys[count + 1]).ok
local isJobsOwnFault = foundType and foundType ~= 'none' and foundType ~= 'hash'

local isQueued = isWhole or isJobsOwnFault
if isQueued and count > 0 then
  isQueued, failure = pcall(function()
    call('INCRBY', id, count)
    if pushedCount > 0 then call('LPUSH', targetList(), unpack(pushed)) end
    call('HSET', receipt, 'last', batch, batch, table.concat(ids, ',', 1, count))
  end)
end
if isQueued and isWhole then return { 'added' } end
-- The next batch is on its way already, and must not overtake this one.
call('HDEL', receipt, 'owner')
if isQueued then
  return { 'refused', count, 'Redis already has a ' .. foundType .. " under the job's key " .. jobKeys[count + 1] .. '.' }
end

-- A job that is stored but not queued would pass for a duplicate at the next try.
for _, jobKey in ipairs(stored) do
  call('DEL', jobKey)
  redis.pcall('ZREM', prioritized, sub(jobKey, #jobPrefix + 1))
end
return redis.error_reply(type(failure) == 'table' and failure.err or tostring(failure))`,
);

/** Adds a batch in order. After a throw, only the receipt can tell whether it was added. */
export async function addJobs(redis: QueueServer, { outboxId, queue }: LaneName, batch: Batch): Promise<Added> {
  const { prefix } = redis;
  const keys = [...keyNames.map((name) => queueKey(prefix, queue, name)), receiptKey(prefix, outboxId, queue)];
  const { owner, follows, number, jobs } = batch;
  // Each argument costs both sides more than splitting does, so the short fields travel as columns.
  // Text from Postgres never holds a NUL.
  const columns = (['id', 'name', 'options', 'priority'] as const).map((field) =>
    jobs.map((job) => job[field]).join('\0'),
  );
  const args = [
    owner,
    follows,
    number,
    queueKey(prefix, queue, ''),
    Date.now(),
    ...columns,
    ...jobs.map((job) => job.data),
  ];
  const [outcome, index, error] = await redis.use((client) => add(client, keys, args));
  return outcome === 'refused' ? { outcome, index, error } : { outcome };
}
