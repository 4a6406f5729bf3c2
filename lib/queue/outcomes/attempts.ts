import type { FailedAttempt } from '@/lib/domain/finish';
import { queueKey } from '../keys';
import { luaScript } from '../script';
import type { QueueServer } from '../server';

/**
 * Lua for a `laneScript`. `failedAttempts(id)` gives an `AttemptsReply`, or false for a job that is gone. A failure for
 * good is not among the attempts.
 */
export const failedAttemptsLua = `
local function failedAttempts(id)
  local key = prefix .. id
  local added, started, finished, made, reason = unpack(redis.pcall('HMGET', key, 'timestamp', 'processedOn', 'finishedOn', 'atm', 'failedReason'))
  if not added then return false end
  local count = (tonumber(made) or 0) - (finished and 1 or 0)
  local hasFailed = finished and call('HEXISTS', key, 'returnvalue') == 0
  local errors = {}
  -- BullMQ keeps the last error's message, and one stack for each attempt as a JSON array.
  if count > (hasFailed and 0 or 1) and call('HSTRLEN', key, 'stacktrace') < 200000 then
    local isRead, stacks = pcall(cjson.decode, call('HGET', key, 'stacktrace') or '[]')
    stacks = isRead and type(stacks) == 'table' and stacks or {}
    local last = #stacks - (hasFailed and 1 or 0)
    for i = math.max(1, last - math.min(count, 20) + 1), last do errors[#errors + 1] = string.sub(tostring(stacks[i]), 1, 4000) end
  end
  return { count, tonumber(started or added), errors, not hasFailed and reason and string.sub(reason, 1, 4000) or '' }
end`;

export type AttemptsReply = [count: number, lastStartMs: number, lastStacks: string[], lastError: string];

/** Of a job with more attempts, the last ones are read. */
const MAX_ATTEMPTS = 20;

function messageIn(stack: string): string {
  return stack.replace(/\n\s+at .*/s, '').replace(/^\w*Error: /, '');
}

/** A job's failed attempts. `putBackMs` are the last times that it was put back, as far as the event stream told. */
export function attemptsOf(reply: AttemptsReply | null, putBackMs: readonly number[] = []): FailedAttempt[] {
  if (!reply)
    return putBackMs.slice(-MAX_ATTEMPTS).map((atMs) => ({ attempt: null, error: null, atMs, isTimeKnown: true }));
  const [count, lastStartMs, stacks, lastError] = reply;
  // A job is also put back when it is postponed or stalls, and the stream does not say which time was a failure's.
  const timesMs = putBackMs.length > count ? [] : putBackMs;
  const length = Math.max(0, Math.min(count, MAX_ATTEMPTS));
  return Array.from({ length }, (_, index) => {
    const fromEnd = index - length;
    const atMs = timesMs.at(fromEnd);
    return {
      attempt: count + fromEnd + 1,
      error: (fromEnd === -1 && lastError) || messageIn(stacks.at(fromEnd) ?? '') || null,
      atMs: atMs ?? Math.min(lastStartMs, timesMs[0] ?? Infinity) + fromEnd,
      isTimeKnown: atMs !== undefined,
    };
  });
}

const read = luaScript<AttemptsReply | null>(
  'outdeckFailedAttempts',
  `local call, prefix = redis.call, ARGV[1]
${failedAttemptsLua}
return failedAttempts(ARGV[2])`,
);

/** Empty where the job is gone or Redis cannot be asked. */
export async function readFailedAttempts(redis: QueueServer, queue: string, jobId: string): Promise<FailedAttempt[]> {
  const prefix = queueKey(redis.prefixOf(queue), queue, '');
  const reply = await redis.use((client) => read(client, [prefix + jobId], [prefix, jobId])).catch(() => null);
  return attemptsOf(reply);
}
