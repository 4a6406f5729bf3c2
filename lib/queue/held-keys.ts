import { ledgerKey, queueKey } from './keys';
import { luaScript } from './script';
import type { QueueServer } from './server';

export interface KeyHead {
  key: string;
  jobId: string;
  /** `waiting`: it could run, and no consumer has taken it yet. */
  hold: 'waiting' | 'running' | 'delayed' | 'unreleased' | 'failed';
  since: Date;
  /** The key's later jobs. */
  behind: number;
}

/** Redis serves nobody else during a script, and each key may have a few hundred jobs. */
const KEYS_PER_CALL = 25;

// A consumer does not touch a key's list, so the list may begin with jobs that have finished since a worker last looked.
const readHeads = luaScript<[key: string, id: string, hold: KeyHead['hold'], since: string, behind: number][]>(
  'outdeckReadKeyHeads',
  `
local call, prefix, heads = redis.call, ARGV[1], {}
local function isIn(set, id) return call('ZSCORE', prefix .. set, id) end

local function headOf(list)
  local length, failed = call('LLEN', list), nil
  for at = 0, length - 1 do
    local id = call('LINDEX', list, at)
    local added, started, finished, starts = unpack(call('HMGET', prefix .. id, 'timestamp', 'processedOn', 'finishedOn', 'ats'))
    if finished then
      if isIn('failed', id) then failed = { id, 'failed', finished, length - at - 1 } end
    elseif added then
      local hold = 'waiting'
      if isIn('waiting-children', id) then
        if failed and not started then return failed end
        hold = started and 'running' or 'unreleased'
      elseif isIn('delayed', id) then hold = 'delayed'
      elseif started and not isIn('prioritized', id) and call('LPOS', prefix .. 'active', id) then hold = 'running' end
      -- BullMQ keeps only the start of the latest attempt.
      return { id, hold, (tonumber(starts) or 1) <= 1 and started or added, length - at - 1 }
    end
  end
end

for i = 2, #ARGV do
  local head = headOf(KEYS[1] .. ':key:' .. ARGV[i])
  if head then heads[#heads + 1] = { ARGV[i], unpack(head) } end
end
return heads`,
);

/** The first unfinished job of each of these keys on an ordered queue. A key that has none is left out. */
export async function readKeyHeads(
  redis: QueueServer,
  lane: { outboxId: string; queue: string },
  keys: readonly string[],
): Promise<KeyHead[]> {
  const own = redis.prefixOf(lane.queue);
  const [ledger, prefix] = [ledgerKey(own, { ...lane, server: null }), queueKey(own, lane.queue, '')];
  const heads: KeyHead[] = [];
  for (let from = 0; from < keys.length; from += KEYS_PER_CALL) {
    const some = keys.slice(from, from + KEYS_PER_CALL);
    for (const [key, jobId, hold, since, behind] of await redis.use((client) =>
      readHeads(client, [ledger], [prefix, ...some]),
    ))
      heads.push({ key, jobId, hold, since: new Date(Number(since)), behind });
  }
  return heads;
}

/** The ids of the jobs that have run longest, and of those that are delayed furthest: at most `limit` of each. */
export function readStartedJobs(
  redis: QueueServer,
  queue: string,
  limit: number,
): Promise<{ ids: string[]; complete: boolean }> {
  const key = (name: string): string => queueKey(redis.prefixOf(queue), queue, name);
  return redis.use(async (client) => {
    const lists = await Promise.all([
      client.lrange(key('active'), -limit, -1),
      client.zrevrange(key('delayed'), 0, limit - 1),
    ]);
    return { ids: lists.flat(), complete: lists.every((ids) => ids.length < limit) };
  });
}
