import { jobStateLua } from './job-state-lua';
import type { LaneName } from './keys';
import { laneScript } from './ledger';
import type { QueueServer } from './server';

// On an ordered queue each key has a line: a list of its unfinished jobs, of which only the first may run. The others
// are in BullMQ's "waiting-children" state.
//
// A job that has a successor gets a gate as its parent key, and its successor as its parent id. When it completes, the
// consumer's own script finds the gate empty and queues the successor, with no help from a worker of ours. Every other
// way to end a job looks for the parent under the gate's name, so a failure or a removal releases nothing. `advance`
// then decides what follows.
//
// Runnable jobs are prioritized ones. A released job would otherwise go to the front of the wait list, and a few busy
// keys would starve the rest.

/** Lua, on top of `jobStateLua`. */
export const keyLinesLua = `${jobStateLua}
local waitingChildren = prefix .. 'waiting-children'
local queueJson = cjson.encode(string.sub(prefix, 1, -2))
local function lineOf(key) return ledger .. ':key:' .. key end
local function gateOf(id) return ledger .. ':gate:' .. id end
local function dropGate(id)
  local gate = gateOf(id)
  return call('DEL', gate, gate .. ':dependencies', gate .. ':processed')
end

-- Says whether the job waited for its key, and ends that wait. One that has begun waits for children of its own.
local function stopWaiting(id)
  return call('ZSCORE', waitingChildren, id) and call('HEXISTS', prefix .. id, 'processedOn') == 0 and call('ZREM', waitingChildren, id)
end

local passedGates = {}

-- Like stateOf, once what the job's gate has recorded is in the ledger.
local function stateInLine(id, batch)
  local key, gate = prefix .. id, gateOf(id)
  if call('EXISTS', gate .. ':processed') == 1 then
    countEntries(call('HSET', completions, key, '') - call('SREM', unfinished, key))
    passedGates[id] = dropGate(id)
    return 'completed'
  end
  -- BullMQ empties a job's gate when it removes the job. So does eviction, which must not pass for a removal.
  if call('EXISTS', key, gate .. ':dependencies') == 0 and call('EXISTS', gate) == 1 and not hasEvicted() then
    call('SREM', unfinished, key)
    dropGate(id)
  end
  return stateOf(id, batch)
end

local function baseScore(priority) return math.max(1, tonumber(priority) or 0) * 0x100000000 end
local function makeRunnable(id, priority)
  call('ZADD', prefix .. 'prioritized', baseScore(priority) + call('INCR', prefix .. 'pc') % 0x100000000, id)
end

-- BullMQ reads the priority for the successor from the gate.
local function link(id, successor, priority)
  local gate = gateOf(id)
  call('HSET', gate, 'priority', priority ~= '0' and priority or '1')
  call('SADD', gate .. ':dependencies', prefix .. id)
  call('HSET', prefix .. id, 'parentKey', gate, 'parent', '{"id":"' .. successor .. '","queueKey":' .. queueJson .. '}')
end

-- If someone retries the job in BullMQ, its completion then shows in the ledger and releases nothing.
local function unlink(id)
  dropGate(id)
  if call('EXISTS', prefix .. id) == 1 then call('HSET', prefix .. id, 'parentKey', ledger, 'parent', parentJson) end
end

-- Drops the jobs that have completed or were removed from the front of a line, and lets the next one run.
-- If that one has failed or is lost, it gives its id and state: Postgres must know of it before the line goes on.
local function advance(line)
  local id = call('LINDEX', line, 0)
  while id do
    -- Most first jobs have just completed or are unfinished, which takes far fewer reads to tell than a whole state.
    local job = not passedGates[id] and call('HMGET', prefix .. id, 'timestamp', 'finishedOn')
    local state = not job and 'completed' or job[1] and not job[2] and 'open' or stateInLine(id, math.huge)
    unlistLost()
    if type(state) == 'table' or state == 'lost' then return id, state end
    if state ~= 'completed' and state ~= 'removed' then
      if stopWaiting(id) then
        makeRunnable(id, call('HGET', prefix .. id, 'priority'))
        call('XADD', prefix .. 'events', '*', 'event', 'waiting', 'jobId', id, 'prev', 'waiting-children')
        call('ZADD', prefix .. 'marker', 0, '0')
      end
      return
    end
    if not passedGates[id] then dropGate(id) end
    call('LPOP', line)
    id = call('LINDEX', line, 0)
  end
end`;

export interface Occupancy {
  /** Jobs that a consumer could take now, other producers' too. */
  runnable: number;
  active: number;
  /** Jobs that wait for an earlier one with their key. */
  successors: number;
  /** For each key that was asked about, how many jobs it has in Redis. -1 where its first job has failed or is lost. */
  lineLengths: number[];
}

const occupancy = laneScript<[number, number, number, number[]]>(
  'outdeckOccupancy',
  `${keyLinesLua}
local lengths = {}
for i = 2, #ARGV do
  local line = lineOf(ARGV[i])
  lengths[i - 1] = advance(line) and -1 or call('LLEN', line)
end
return { call('LLEN', wait) + call('LLEN', paused) + call('ZCARD', prefix .. 'prioritized'), call('LLEN', prefix .. 'active'),
  call('ZCARD', waitingChildren), lengths }`,
);

export async function readOccupancy(redis: QueueServer, lane: LaneName, keys: readonly string[]): Promise<Occupancy> {
  const [runnable, active, successors, lineLengths] = await occupancy(redis, lane, keys);
  return { runnable, active, successors, lineLengths };
}

/** A line whose first job will not complete. */
export interface StoppedLine {
  key: string;
  jobId: string;
  /** Absent for a job that is lost. */
  failure:
    | { error: string; attempts: number | null; startedMs: number | undefined; endedMs: number | undefined }
    | undefined;
}

const stopped = laneScript<[string, string, 'lost' | [string, string], (string | null)[]][]>(
  'outdeckStoppedLines',
  `${keyLinesLua}
local found = {}
for i = 2, #ARGV do
  local id, state = advance(lineOf(ARGV[i]))
  if id then found[#found + 1] = { ARGV[i], id, state, call('HMGET', prefix .. id, 'processedOn', 'finishedOn') } end
end
return found`,
);

export async function stoppedLines(
  redis: QueueServer,
  lane: LaneName,
  keys: readonly string[],
): Promise<StoppedLine[]> {
  return (await stopped(redis, lane, keys)).map(([key, jobId, state, [started, ended]]) => ({
    key,
    jobId,
    failure:
      state === 'lost'
        ? undefined
        : {
            error: state[0],
            attempts: Number(state[1]) || null,
            startedMs: Number(started) || undefined,
            endedMs: Number(ended) || undefined,
          },
  }));
}

const withdraw = laneScript<string[]>(
  'outdeckWithdrawSuccessors',
  `${keyLinesLua}
local line, first, withdrawn = lineOf(ARGV[2]), ARGV[3], {}
if advance(line) ~= first then return withdrawn end
for _, id in ipairs(call('LRANGE', line, 1, -1)) do
  if stopWaiting(id) or stateInLine(id, math.huge) == 'lost' then
    -- Its id stays in the line and in the ledger, as a lost job's does. So if Postgres never hears of this, the next
    -- try finds it again, and no later job passes it.
    call('DEL', prefix .. id)
    dropGate(id)
    withdrawn[#withdrawn + 1] = id
  end
end
unlistLost()
unlink(first)
return withdrawn`,
);

/** Deletes the jobs that wait behind a stopped one, and gives their ids. A second call gives the same ones. */
export function withdrawSuccessors(redis: QueueServer, lane: LaneName, line: StoppedLine): Promise<string[]> {
  return withdraw(redis, lane, [line.key, line.jobId]);
}

const passOver = laneScript<null>(
  'outdeckPassOver',
  `${keyLinesLua}
local line, first = lineOf(ARGV[2]), ARGV[3]
if advance(line) ~= first then return end
for i = 3, #ARGV do call('LREM', line, 1, ARGV[i]) end
unlink(first)
advance(line)`,
);

/** Takes a stopped job and its withdrawn successors out of their line, once Postgres knows what became of them. */
export async function passOverFirst(
  redis: QueueServer,
  lane: LaneName,
  line: StoppedLine,
  withdrawn: readonly string[],
): Promise<void> {
  await passOver(redis, lane, [line.key, line.jobId, ...withdrawn]);
}

const adopt = laneScript<null>(
  'outdeckAdoptJobs',
  `${keyLinesLua}
for i = 2, #ARGV, 2 do
  local id, line = ARGV[i], lineOf(ARGV[i + 1])
  local job = call('HMGET', prefix .. id, 'timestamp', 'adopted')
  if job[1] and not job[2] and not call('LPOS', line, id, 'MAXLEN', 1000) then
    -- Adopted jobs may finish in any order, so none of them gets a successor linked to it.
    call('HSET', prefix .. id, 'adopted', 1)
    call('RPUSH', line, id)
  end
end`,
);

/** Puts jobs from before the queue was ordered into their keys' lines. They run as they would have, and new ones wait. */
export async function adoptJobs(
  redis: QueueServer,
  lane: LaneName,
  jobs: readonly { jobId: string; key: string }[],
): Promise<void> {
  await adopt(
    redis,
    lane,
    jobs.flatMap(({ jobId, key }) => [jobId, key]),
  );
}

const forgetMissing = laneScript<null>(
  'outdeckForgetMissingJobs',
  `
for i = 2, #ARGV, 2 do
  local id, key = ARGV[i], prefix .. ARGV[i]
  -- While its line still names it, the entry tells that it was withdrawn and not removed.
  if call('SISMEMBER', unfinished, key) == 1 and call('EXISTS', key) == 0 and not call('LPOS', ledger .. ':key:' .. ARGV[i + 1], id) then
    countEntries(-call('SREM', unfinished, key))
  end
end`,
);

/** A job that was withdrawn or lost stays in the ledger until it is sent again. This is for those that never will be. */
export async function forgetMissingJobs(
  redis: QueueServer,
  lane: LaneName,
  jobs: readonly { jobId: string; key: string | null }[],
): Promise<void> {
  await forgetMissing(
    redis,
    lane,
    jobs.flatMap(({ jobId, key }) => [jobId, key ?? '']),
  );
}
