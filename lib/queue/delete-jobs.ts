import { isOutdeckError } from '@/lib/domain/errors';
import { queueNameProblem } from '@/lib/domain/jobs';
import { keyLinesLua } from './key-lines';
import type { LaneName } from './keys';
import { laneScript } from './ledger';
import type { QueueServer } from './server';

// BullMQ's own removal reads the whole wait list for each job, and leaves a finished job's entry in the ledger and its
// place in its key's line. This removes all of those.

type Reply = [deleted: number, running: string[], untried: string[]];

const remove = laneScript<Reply>(
  'outdeckDeleteJobs',
  `
-- A full Redis allows a deletion, and then lets the script write on.
call('DEL', KEYS[3])
${keyLinesLua}
local interrupts, keyOf, lines = ARGV[2] == '1', {}, {}
local deleted, running, untried, entriesRead = 0, {}, {}, 0
for i = 3, #ARGV, 2 do keyOf[ARGV[i]] = ARGV[i + 1] end

local function leaveLine(id, line)
  local at = call('LPOS', line, id)
  lines[line] = true
  if not at then return end
  local previous, successor = at > 0 and call('LINDEX', line, at - 1), call('LINDEX', line, at + 1)
  local job = previous and successor and call('HMGET', prefix .. previous, 'parentKey', 'finishedOn')
  if job and job[1] == gateOf(previous) and not job[2] then link(previous, successor, call('HGET', prefix .. successor, 'priority')) end
  call('LREM', line, 1, id)
end

local function delete(id)
  local key = prefix .. id
  if keyOf[id] ~= '' then leaveLine(id, lineOf(keyOf[id])) end
  keyOf[id] = nil
  dropGate(id)
  countEntries(-call('SREM', unfinished, key) - call('HDEL', completions, key) - call('HDEL', failures, key))
  deleted = deleted + call('DEL', key)
  call('DEL', key .. ':logs', key .. ':lock', key .. ':dependencies', key .. ':processed', key .. ':failed', key .. ':unsuccessful')
end

local function takeFromSets(id)
  for _, set in ipairs({ 'completed', 'failed', 'delayed', 'prioritized', 'waiting-children' }) do
    if call('ZREM', prefix .. set, id) == 1 then return true end
  end
end

-- A search of a list takes long, so the given jobs that lie close behind the one found are deleted with it.
local function deleteFromList(list, id)
  local at = call('LPOS', list, id)
  entriesRead = entriesRead + (at and 2 * at + 50000 or call('LLEN', list))
  if not at then return end
  local count = 0
  for i, near in ipairs(call('LRANGE', list, at, at + 4999)) do
    if keyOf[near] then
      call('LSET', list, at + i - 1, 'outdeck-deleted')
      delete(near)
      count = count + 1
    end
  end
  return call('LREM', list, count, 'outdeck-deleted')
end

for i = 3, #ARGV, 2 do
  local id = ARGV[i]
  if not keyOf[id] then -- It went with an earlier one.
  elseif entriesRead > 500000 then untried[#untried + 1] = id
  elseif takeFromSets(id) or call('EXISTS', prefix .. id) == 0 then delete(id)
  elseif call('LPOS', prefix .. 'active', id) then
    -- Without a lock, its consumer has died.
    local isRunning = call('EXISTS', prefix .. id .. ':lock') == 1
    if isRunning then running[#running + 1] = id end
    if interrupts or not isRunning then
      call('LREM', prefix .. 'active', 1, id)
      delete(id)
    end
  elseif not (deleteFromList(wait, id) or deleteFromList(paused, id)) then delete(id) end
end
for line in pairs(lines) do advance(line) end
return { deleted, running, untried }`,
);

/** Redis serves nobody else during a script. */
const JOBS_PER_CALL = 250;

export interface KeyedJob {
  jobId: string;
  key: string | null;
}

/**
 * Deletes jobs in any state, with their logs and results. Give them newest first, or a job on an ordered queue may
 * start once the one before it is gone. Those that are `running` stay, unless `interrupt` is set: their consumers then
 * work on, and can neither finish nor retry them.
 */
export async function deleteJobs<Job extends KeyedJob>(
  redis: QueueServer,
  lane: LaneName & { batchCounter?: number },
  jobs: readonly Job[],
  { interrupt = false } = {},
): Promise<{ deleted: number; running: Job[] }> {
  const result = { deleted: 0, running: [] as Job[] };
  if (queueNameProblem(lane.queue)) return result;
  for (let from = 0; from < jobs.length; from += JOBS_PER_CALL) {
    for (let some = jobs.slice(from, from + JOBS_PER_CALL); some.length > 0; ) {
      const args = some.flatMap(({ jobId, key }) => [jobId, key ?? '']);
      const [deleted, running, untried] = await remove(redis, lane, [Number(interrupt), ...args]).catch(
        (error: unknown) => {
          // A queue whose keys Redis has always refused has no jobs.
          if (lane.batchCounter === 0 && isOutdeckError(error, 'QUEUE_REFUSED')) return [0, [], []] as Reply;
          throw error;
        },
      );
      result.deleted += deleted;
      result.running.push(...some.filter(({ jobId }) => running.includes(jobId)));
      some = some.filter(({ jobId }) => untried.includes(jobId));
    }
  }
  return result;
}
