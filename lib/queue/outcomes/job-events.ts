import type { FailedAttempt } from '@/lib/domain/finish';
import type { LaneName } from '../keys';
import { laneScript } from '../ledger';
import type { QueueServer } from '../server';
import { type AttemptsReply, attemptsOf, failedAttemptsLua } from './attempts';
import { noteBackOffLua } from './back-offs';
import { finishedJobsLua } from './ledger-entries';
import { runningJobsLua } from './unfinished-jobs';

// The ledger says how each job ended, but not when. A job that is removed as it finishes leaves its times only in
// BullMQ's event stream, which keeps about the last 10,000 events. So the stream gives times, and settles nothing.

/** Times are in milliseconds since 1970. */
export interface JobEvents {
  /** Where the next read goes on. */
  cursor: string;
  /** Jobs that began or ended since the last read. 0 stands for a time outside it. */
  moved: { jobId: string; startedMs: number; endedMs: number }[];
  retried: { jobId: string; attempts: FailedAttempt[] }[];
  running: { jobId: string; startedMs: number }[];
  /** Some of the finished jobs in the ledger, and how many it has. */
  finished: string[];
  finishedCount: number;
}

type Reply = [
  string,
  string,
  [string, string[], AttemptsReply | null][],
  [string, number][],
  string[],
  string[],
  number,
];

const read = laneScript<Reply>(
  'outdeckJobEvents',
  `${failedAttemptsLua} ${runningJobsLua} ${finishedJobsLua} ${noteBackOffLua}
local cursor, events = ARGV[2], prefix .. 'events'
local running, finishedCount = runningJobs(), call('HLEN', completions) + math.max(0, call('HLEN', failures) - 1)
-- Where no consumer has left a sign, the stream only tells of the jobs that the relay adds.
local mayTell = ARGV[5] == '1' or #running + finishedCount + call('ZCARD', prefix .. 'delayed') > 0
  -- A failed job that has a successor leaves no entry in the ledger.
  or ARGV[6] == '1' and call('EXISTS', prefix .. 'failed') == 1
local entries = mayTell and call('XREVRANGE', events, '+', '(' .. cursor, 'COUNT', ARGV[3]) or {}
local started, ended, putBack, ids, retriedIds = {}, {}, {}, {}, {}
for i = #entries, 1, -1 do
  local fields = entries[i][2]
  local event, id = fields[2], fields[4]
  -- A job that is put back has the event "delayed" or "waiting". Early releases of BullMQ 5 say that it was "failed".
  local isPutBack = event == 'delayed' or event == 'waiting' and (fields[6] == 'active' or fields[6] == 'failed' and not ended[id])
  if isPutBack or event == 'active' or event == 'completed' or event == 'failed' then
    local at = string.match(entries[i][1], '%d+')
    if event == 'delayed' and ARGV[6] == '1' then noteBackOff(id, at, fields[6]) end
    if not (started[id] or ended[id] or isPutBack) then ids[#ids + 1] = id end
    if event == 'active' then started[id], ended[id] = at, nil
    elseif not isPutBack then ended[id] = at
    elseif putBack[id] then table.insert(putBack[id], at)
    else putBack[id], retriedIds[#retriedIds + 1] = { at }, id end
  end
end
-- One text is far cheaper to send and to parse than thousands of small arrays.
local moved, retried = {}, {}
for _, id in ipairs(ids) do
  if not string.find(id, ' ', 1, true) then moved[#moved + 1] = id .. ' ' .. (started[id] or 0) .. ' ' .. (ended[id] or 0) end
end
for i, id in ipairs(retriedIds) do retried[i] = { id, putBack[id], failedAttempts(id) } end
return { entries[1] and entries[1][1] or cursor, table.concat(moved, ' '), retried, running,
  someIdsIn(completions, ARGV[4]), someIdsIn(failures, ARGV[4]), finishedCount }`,
);

export interface EventRequest {
  /** The cursor of the last read, or '0'. */
  after: string;
  /** Where there are more events, the newest are read. */
  maxEvents: number;
  maxFinished: number;
  /** The caller knows that jobs have been at work. */
  expectsEvents: boolean;
  isOrdered: boolean;
}

/** What a queue's consumers have done since the last read, in one step. It changes no job. */
export async function readJobEvents(redis: QueueServer, lane: LaneName, request: EventRequest): Promise<JobEvents> {
  const { after, maxEvents, maxFinished, expectsEvents, isOrdered } = request;
  const args = [after, maxEvents, maxFinished, Number(expectsEvents), Number(isOrdered)];
  const [cursor, moved, retried, running, completed, failed, finishedCount] = await read(redis, lane, args);
  return {
    cursor,
    moved: [...moved.matchAll(/(\S+) (\d+) (\d+)/g)].map(([, jobId = '', startedMs, endedMs]) => ({
      jobId,
      startedMs: Number(startedMs),
      endedMs: Number(endedMs),
    })),
    retried: retried.map(([jobId, times, reply]) => ({ jobId, attempts: attemptsOf(reply, times.map(Number)) })),
    running: running.map(([jobId, startedMs]) => ({ jobId, startedMs })),
    finished: [...completed, ...failed],
    finishedCount,
  };
}
