import { type LaneName, ledgerKey } from '../keys';
import { BACK_OFFS } from '../ledger';
import type { QueueServer } from '../server';

// On an ordered queue, a job in back-off holds up its key's later jobs. BullMQ keeps no trace of a delay that is over,
// so those jobs would then look as if a slow consumer had kept them waiting. The long delays are therefore noted here.

/** A shorter hold is not worth a write. */
const LEAST_HELD_MS = 5_000;
const MAX_NOTED = 1_000;

/**
 * Lua for a `laneScript`. `noteBackOff` takes a job's "delayed" event. The job's earlier delays are taken to be as long
 * as this one, which is an upper bound for BullMQ's own kinds of back-off. Notes expire a day after the last delay ends.
 */
export const noteBackOffLua = `
local function noteBackOff(id, at, due)
  local starts = tonumber(call('HGET', prefix .. id, 'ats') or 0)
  local held = ((tonumber(due) or 0) - at) * starts
  if held < ${LEAST_HELD_MS} or call('SISMEMBER', unfinished, prefix .. id) == 0 then return end
  -- A full Redis refuses the note, and must still be read.
  if type(redis.pcall('ZADD', backOffs, due, string.format('%d', due - held))) == 'table' then return end
  call('ZREMRANGEBYRANK', backOffs, 0, -${MAX_NOTED + 1})
  call('PEXPIREAT', backOffs, string.format('%d', call('ZRANGE', backOffs, -1, -1, 'WITHSCORES')[2] + 86400000))
end`;

/** The longest that one back-off, which is over now, held its key between `since` and `now`. */
export async function readHeldSeconds(redis: QueueServer, lane: LaneName, since: Date, now: Date): Promise<number> {
  const key = ledgerKey(redis.prefixOf(lane.queue), lane) + BACK_OFFS;
  const notes = await redis.use((client) => client.zrangebyscore(key, Number(since), Number(now), 'WITHSCORES'));
  let longestMs = 0;
  for (let at = 0; at < notes.length; at += 2)
    longestMs = Math.max(longestMs, Number(notes[at + 1]) - Math.max(Number(notes[at]), Number(since)));
  return longestMs / 1000;
}
