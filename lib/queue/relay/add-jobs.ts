import { addPrioritizedJob } from 'bullmq/dist/cjs/scripts/addPrioritizedJob-9.js';
import { addStandardJob } from 'bullmq/dist/cjs/scripts/addStandardJob-9.js';
import type { QueueServer } from '../server';
import { queueKey, receiptKey } from './keys';
import type { LaneName } from './receipts';
import { luaScript } from './script';

// The one file that leans on BullMQ's internals, which is why its version is pinned. BullMQ's own add scripts run
// unmodified, once per job, inside one call that also advances the receipt.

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

-- Nothing else runs during this call, so the queue's settings are read once and its marker is set once.
local maxEvents, limits, isMarked, stored
local function cachingCall(command, key, ...)
  if key == meta then
    if command == 'HGET' then maxEvents = maxEvents or call(command, key, ...) return maxEvents end
    if command == 'HMGET' then limits = limits or call(command, key, ...) return limits end
  elseif key == marker then
    if isMarked then return 0 end
    isMarked = true
  elseif command == 'HMSET' then
    stored = key
  end
  return call(command, key, ...)
end

local args, options, jobArgv = { jobPrefix, '', '', timestamp }, {}, {}
local optionsJson
jobArgv[1], jobArgv[3] = args, options
-- The arguments are tables already, and the options are JSON already.
local scripts = { call = cachingCall }
local unpacked = { unpack = function(value) return value end }
local encoded = { encode = function() return optionsJson end }

local function addStandard(KEYS, ARGV, redis, cmsgpack, cjson)
${addStandardJob.content}
end
local function addPrioritized(KEYS, ARGV, redis, cmsgpack, cjson)
${addPrioritizedJob.content}
end
local standardKeys = { wait, paused, meta, id, completed, delayed, active, events, marker }
local prioritizedKeys = { marker, meta, id, prioritized, delayed, completed, active, events, pc }

local ids, count = {}, 0
local ok, failure = pcall(function()
  for i = 6, #ARGV, 5 do
    args[2], args[3], jobArgv[2], optionsJson, options.priority = unpack(ARGV, i, i + 4)
    if options.priority == '0' then
      addStandard(standardKeys, jobArgv, scripts, unpacked, encoded)
    else
      addPrioritized(prioritizedKeys, jobArgv, scripts, unpacked, encoded)
    end
    count = count + 1
    ids[count] = args[2]
  end
end)
if count > 0 then call('HSET', receipt, 'last', batch, batch, table.concat(ids, ',')) end
if ok then return { 'added' } end
-- The next batch is on its way already, and must not overtake the rest of this one.
call('HDEL', receipt, 'owner')

local reason = type(failure) == 'table' and failure.err or tostring(failure)
local jobKey = jobPrefix .. args[2]
local found = call('TYPE', jobKey).ok
if found ~= 'none' and found ~= 'hash' then
  return { 'refused', count, 'Redis already has a ' .. found .. ' under the job\\'s key ' .. jobKey .. '.' }
end
-- A job that is stored but not queued would pass for a duplicate at the next try.
if stored == jobKey then
  call('DEL', jobKey)
  redis.pcall('LREM', wait, 1, args[2])
  redis.pcall('ZREM', prioritized, args[2])
end
return redis.error_reply(reason)`,
);

/** Adds a batch in order. A throw means that any first part of it may have been added: the receipt says which. */
export async function addJobs(redis: QueueServer, { outboxId, queue }: LaneName, batch: Batch): Promise<Added> {
  const { prefix } = redis;
  const keys = [...keyNames.map((name) => queueKey(prefix, queue, name)), receiptKey(prefix, outboxId, queue)];
  const args = [batch.owner, batch.follows, batch.number, queueKey(prefix, queue, ''), Date.now()];
  for (const { id, name, data, options, priority } of batch.jobs) args.push(id, name, data, options, priority);
  const [outcome, index, error] = await redis.use((client) => add(client, keys, args));
  return outcome === 'refused' ? { outcome, index, error } : { outcome };
}
