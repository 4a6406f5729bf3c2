import type { FailedAttempt, JobTimes } from '@/lib/domain/finish';
import { keyLinesLua } from '../key-lines';
import type { LaneName } from '../keys';
import { laneScript } from '../ledger';
import type { QueueServer } from '../server';
import { type AttemptsReply, attemptsOf, failedAttemptsLua } from './attempts';

type State =
  /** `untouched` has never been given to a consumer. `removed` was removed on purpose. `lost` will never run. */
  | { state: 'untouched' | 'open' | 'completed' | 'removed' | 'lost' }
  /** It is in its key's line on an ordered queue, and it or the line's first job has failed or is lost. */
  | { state: 'stops-line' }
  | { state: 'failed'; error: string; attempts: number | null };

/** A finished job has its times and its earlier attempts too, unless it was removed. */
export type JobState = State & JobTimes & { failedAttempts?: FailedAttempt[] };

export interface AskedJob {
  jobId: string;
  /** Null for a job that is known to have failed. Its error is then not read again. */
  batch: number | null;
  key: string | null;
}

type Stored = [index: number, startedMs: string | null, endedMs: string, attempts: AttemptsReply | null];

const read = laneScript<[(string | [string, string])[], Stored[]] | null>(
  'outdeckJobStates',
  `
if (tonumber(call('HGET', receipt, 'last')) or 0) < tonumber(ARGV[2]) then return nil end
${keyLinesLua} ${failedAttemptsLua}
mayReadLists = mayReadLists or ARGV[3] == '1'

local states, lines = {}, {}
local function stateOfKeyed(id, batch, line)
  local state = stateInLine(id, batch)
  lines[line] = lines[line] or call('EXISTS', line)
  if not batch then return state end
  if type(state) == 'table' or state == 'lost' then return call('LPOS', line, id) and 'stops-line' or state end
  -- Redis has evicted the line, so nothing would ever let this job run.
  if lines[line] == 0 and stopWaiting(id) then return clearAway(id, prefix .. id) end
  return state
end
for i = 4, #ARGV, 3 do
  local id, batch, key = ARGV[i], tonumber(ARGV[i + 1]), ARGV[i + 2]
  states[#states + 1] = key == '' and stateOf(id, batch) or stateOfKeyed(id, batch, lineOf(key))
end
unlistLost()
local isStopped = {}
for line, exists in pairs(lines) do isStopped[line] = exists == 1 and advance(line) ~= nil end
-- The first job's message may have left the sweep's sight, when a worker recorded its failure and then crashed.
for i, state in ipairs(states) do
  if state == 'untouched' and ARGV[3 * i + 2] ~= '' and isStopped[lineOf(ARGV[3 * i + 3])] then states[i] = 'stops-line' end
end
local stored = {}
for i = 1, #states do
  local id = ARGV[3 * i + 1]
  local job = finishedJobs[id] or passedGates[id] and call('HMGET', prefix .. id, 'timestamp', 'processedOn', 'finishedOn', 'atm')
  if job and job[3] and ARGV[3 * i + 2] ~= '' then
    stored[#stored + 1] = { i - 1, job[2], job[3], (tonumber(job[4]) or 0) > 1 and failedAttempts(id) }
  end
end
return { states, stored }`,
);

/**
 * The jobs' states, or nothing if the receipt is behind them: the relay then sends them again.
 * With `thorough`, it looks for each job in the wait list however long that is.
 */
export async function readJobStates(
  redis: QueueServer,
  lane: LaneName & { ordered: boolean | null },
  jobs: readonly AskedJob[],
  { thorough = false } = {},
): Promise<JobState[] | undefined> {
  const newestBatch = jobs.reduce((newest, { batch }) => Math.max(newest, batch ?? 0), 0);
  const asked = jobs.flatMap(({ jobId, batch, key }) => [jobId, batch ?? '', lane.ordered === null ? '' : (key ?? '')]);
  const reply = await read(redis, lane, [newestBatch, Number(thorough), ...asked]);
  if (!reply) return undefined;
  const states = reply[0].map(
    (state): JobState =>
      typeof state === 'string'
        ? ({ state } as State)
        : { state: 'failed', error: state[0], attempts: Number(state[1]) || null },
  );
  for (const [index, startedMs, endedMs, attempts] of reply[1]) {
    const times = { startedMs: Number(startedMs) || undefined, endedMs: Number(endedMs) };
    states[index] = { ...(states[index] as State), ...times, failedAttempts: attemptsOf(attempts) };
  }
  return states;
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
