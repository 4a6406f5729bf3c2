import { type LaneName, ledgerKey, queueKey, receiptKey, slotGuardKey } from './keys';
import { luaScript } from './script';
import type { QueueServer } from './server';

// The ledger is the evidence of what became of each job. To BullMQ it is the parent of all the jobs that one outbox
// adds to a queue, so a consumer's own scripts keep it up to date, also for jobs that are removed as they finish and
// while no worker of ours runs:
//
//   the job is in `unfinished`    it waits or runs. If its hash is missing, Redis lost it.
//   in `completions`              it completed.
//   in `failures`                 it failed for good, and the entry has the error.
//   in none of them               someone removed it through BullMQ.
//
// An entry is deleted once Postgres has the outcome. The latest failures are then still in the stream `pastFailures`,
// for a copy or a restored backup of the database, which follows the same jobs and has not recorded them.

/** Beside the ledger lie the notes of outcomes/back-offs.ts, which go when it does. */
export const BACK_OFFS = ':back-offs';

const prelude = `
local call = redis.call
local receipt, ledger, prefix = KEYS[1], KEYS[2], ARGV[1]
local unfinished, completions, failures = ledger .. ':dependencies', ledger .. ':processed', ledger .. ':failed'
local pastFailures, backOffs = ledger .. ':past-failures', ledger .. '${BACK_OFFS}'
local wait, paused = prefix .. 'wait', prefix .. 'paused'
-- With "idof", BullMQ records a failed child and leaves its parent alone.
local parentJson = '{"id":"' .. string.sub(ledger, -8) .. '","queueKey":' .. cjson.encode(string.sub(ledger, 1, -10)) .. ',"idof":true}'
-- This entry never leaves. It shows that its key was not evicted, and keeps BullMQ from running the ledger as a job.
local KEEPER = prefix .. 'outdeck'

-- Makes the ledger if any part of it is missing. Gives its id, and the last batch of which it may lack entries.
local function openLedger()
  local id = call('HGET', ledger, 'id')
  if not id or call('SISMEMBER', unfinished, KEEPER) == 0 or call('HEXISTS', failures, KEEPER) == 0 then
    id = table.concat(call('TIME'), '.')
    call('HSET', ledger, 'id', id)
    call('SADD', unfinished, KEEPER)
    call('HSET', failures, KEEPER, '')
  end
  local knownId, last, incomplete = unpack(call('HMGET', receipt, 'ledger', 'last', 'incomplete'))
  if knownId ~= id then
    incomplete = knownId and last or 0
    call('HSET', receipt, 'ledger', id, 'incomplete', incomplete)
  end
  return id, tonumber(incomplete)
end

-- The field "entries" counts what we put in and took out. Fewer entries than that mean that jobs were removed.
local function countEntries(change)
  if change ~= 0 then call('HINCRBY', ledger, 'entries', change) end
end

-- Makes the ledger follow a job that exists already.
local function enterJob(key)
  countEntries(call('SADD', unfinished, key))
  local options = call('HGET', key, 'opts')
  -- A consumer that takes an evicted job's id makes an empty job of it, whose end is no evidence.
  if not options then return end
  call('HSET', key, 'parentKey', ledger, 'parent', parentJson)
  -- Jobs that version 0.1.0 added lack this option, and older releases of BullMQ 5 record no failure without it.
  if not string.find(options, '"idof":', 1, true) then call('HSET', key, 'opts', '{"idof":true,' .. string.sub(options, 2)) end
end

local function isInSortedSet(id)
  return call('ZSCORE', prefix .. 'prioritized', id) or call('ZSCORE', prefix .. 'delayed', id)
    or call('ZSCORE', prefix .. 'waiting-children', id)
end

local function infoSays(section, pattern)
  local info = redis.pcall('INFO', section)
  return type(info) == 'string' and string.find(info, pattern) ~= nil
end

-- Whether a job that was added at this time, and is stored but in no list, counts as lost. Redis can evict a list, and
-- BullMQ 5 replaces the wait list when it resumes a queue. With neither cause, some other program has taken the job's
-- id, and gets two minutes to deal with it.
local hasCause
local function isDropped(timestamp)
  if hasCause == nil then
    hasCause = not (infoSays('memory', 'maxmemory_policy:noeviction') and infoSays('stats', 'evicted_keys:0'))
    for _, entry in ipairs(hasCause and {} or call('XRANGE', prefix .. 'events', timestamp - 1000, '+', 'COUNT', 20000)) do
      hasCause = hasCause or entry[2][2] == 'resumed'
    end
  end
  return hasCause or call('TIME')[1] * 1000 - timestamp > 120000
end

-- Whether the newest job that we queued is lost, or has dropped out of the wait list.
local function isWaitListLost()
  local id = call('HGET', receipt, 'newest')
  if not id then return false end
  local job = redis.pcall('HMGET', prefix .. id, 'timestamp', 'processedOn', 'finishedOn')
  if not job[1] then return call('SISMEMBER', unfinished, prefix .. id) == 1 end
  return not (job[2] or job[3] or call('LPOS', wait, id) or call('LPOS', paused, id) or isInSortedSet(id)) and isDropped(job[1])
end`;

type Argument = string | number;

/** A Lua script on one lane, with the names and functions above. Its own arguments begin at ARGV[2]. */
export function laneScript<Reply>(name: string, lua: string) {
  const script = luaScript<Reply>(name, `${prelude}\n${lua}`);
  return (redis: QueueServer, lane: LaneName, args: readonly Argument[]): Promise<Reply> => {
    const prefix = lane.prefix ?? redis.prefix;
    const keys = [receiptKey(prefix, lane), ledgerKey(prefix, lane), slotGuardKey(prefix, lane.queue)];
    return redis.use((client) => script(client, keys, [queueKey(prefix, lane.queue, ''), ...args]));
  };
}
