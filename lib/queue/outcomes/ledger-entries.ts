import { type LaneName, queueKey } from '../keys';
import { laneScript } from '../ledger';
import type { QueueServer } from '../server';

/** A few counts that tell a sweep how much of a queue it must look at. */
export interface LedgerSummary {
  /** Changes when any job moves. */
  activity: string;
  /** Changes when a job is removed through BullMQ, and when the ledger is made anew. */
  removals: string;
  /** Changes when a job joins or leaves the failed set. */
  failedSet: string;
  /** How many finished jobs the ledger has. */
  finished: number;
  /** Set when the ledger may lack jobs, or the wait list was lost. Every job must then be looked at. */
  damage: { ledgerId: string; newestJob: string; isWaitListLost: boolean } | undefined;
}

const summarize = laneScript<[string, string, string, number, string, number, number, string] | null>(
  'outdeckLedgerSummary',
  `
if (tonumber(call('HGET', receipt, 'last')) or 0) < tonumber(ARGV[2]) then return nil end
call('PERSIST', receipt)
local id, incomplete = openLedger()
local open, finished = call('SCARD', unfinished), call('HLEN', completions) + call('HLEN', failures) - 1
local removals = (call('HGET', ledger, 'entries') or 0) - open - finished
local newestFailure = call('ZRANGE', prefix .. 'failed', -1, -1)[1] or ''
return {
  table.concat({ open, finished, call('LLEN', wait), call('LLEN', prefix .. 'active'), call('ZCARD', prefix .. 'completed'),
    call('ZCARD', prefix .. 'prioritized'), call('ZCARD', prefix .. 'waiting-children'), call('ZCARD', prefix .. 'failed') }, ' '),
  id .. ' ' .. removals, call('ZCARD', prefix .. 'failed') .. ' ' .. newestFailure, finished,
  id, incomplete, isWaitListLost() and 1 or 0, call('HGET', receipt, 'newest') or '',
}`,
);

/** Gives nothing while the receipt is behind the lane's last batch. */
export async function readLedgerSummary(
  redis: QueueServer,
  lane: LaneName & { lastBatch: number },
): Promise<LedgerSummary | undefined> {
  const reply = await summarize(redis, lane, [lane.lastBatch]);
  if (!reply) return undefined;
  const [activity, removals, failedSet, finished, ledgerId, incomplete, isWaitListLost, newestJob] = reply;
  const isDamaged = incomplete > 0 || isWaitListLost === 1;
  const damage = isDamaged ? { ledgerId, newestJob, isWaitListLost: isWaitListLost === 1 } : undefined;
  return { activity, removals, failedSet, finished, damage };
}

const repaired = laneScript<null>(
  'outdeckLedgerRepaired',
  `
local id, incomplete = openLedger()
if id == ARGV[2] and incomplete <= tonumber(ARGV[4]) then call('HSET', receipt, 'incomplete', 0) end
if call('HGET', receipt, 'newest') == ARGV[3] then call('HDEL', receipt, 'newest') end`,
);

/** Call once every unsettled job up to the lane's last batch has been looked at since `damage` was read. */
export async function clearDamage(
  redis: QueueServer,
  lane: LaneName & { lastBatch: number },
  damage: NonNullable<LedgerSummary['damage']>,
): Promise<void> {
  await repaired(redis, lane, [damage.ledgerId, damage.newestJob, lane.lastBatch]);
}

/** Lua for a `laneScript`. `someIdsIn(hash, count)` picks jobs at random from `completions` or `failures`. */
export const finishedJobsLua = `
local function someIdsIn(hash, count)
  local ids = {}
  for _, key in ipairs(call('HRANDFIELD', hash, count)) do
    if key ~= KEEPER then ids[#ids + 1] = string.sub(key, #prefix + 1) end
  end
  return ids
end`;

const sample = laneScript<[string[], string[]]>(
  'outdeckFinishedJobs',
  `${finishedJobsLua}
return { someIdsIn(completions, ARGV[2]), someIdsIn(failures, ARGV[2]) }`,
);

/** The ids of up to `count` completed and `count` failed jobs in the ledger, picked at random. */
export async function finishedJobs(
  redis: QueueServer,
  lane: LaneName,
  count: number,
): Promise<{ completed: string[]; failed: string[] }> {
  const [completed, failed] = await sample(redis, lane, [count]);
  return { completed, failed };
}

const forget = laneScript<null>(
  'outdeckForgetFinished',
  `
local keys = {}
for i = 2, #ARGV do keys[i - 1] = prefix .. ARGV[i] end
local reasons = call('HMGET', failures, unpack(keys))
-- A full Redis allows a deletion, and then lets the script write on.
countEntries(-call('HDEL', completions, unpack(keys)) - call('HDEL', failures, unpack(keys)))
for i = 1, #keys do
  if reasons[i] then
    call('XADD', pastFailures, 'MAXLEN', '~', 10000, '*', 'event', 'failed', 'jobId', ARGV[i + 1], 'failedReason', string.sub(reasons[i], 1, 200))
  end
end`,
);

/** Deletes the entries of finished jobs. Call it only when Postgres has their outcomes. */
export async function forgetFinished(redis: QueueServer, lane: LaneName, jobIds: readonly string[]): Promise<void> {
  if (jobIds.length > 0) await forget(redis, lane, jobIds);
}

/** A job that has a successor on an ordered queue leaves no entry when it fails, and is found here instead. */
export function newestFailedJobs(redis: QueueServer, { queue }: LaneName, count: number): Promise<string[]> {
  return redis.use((client) => client.zrange(queueKey(redis.prefixOf(queue), queue, 'failed'), String(-count), '-1'));
}
