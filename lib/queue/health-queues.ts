import { isOutdeckError } from '@/lib/domain/errors';
import type { JobCounts, RunningJob } from '@/lib/domain/health';
import { queueNameProblem } from '@/lib/domain/jobs';
import { unlessRefused } from './health-server';
import { DELAYED_SCORES_PER_MS, queueKey } from './keys';
import { luaScript } from './script';
import type { QueueServer } from './server';
import { type Clients, consumersByPrefix, countClients, hasCheckedLately } from './signs-of-life';

export interface QueueReport extends JobCounts {
  prefix: string;
  /** The job that a consumer would take next. It is given only while there is no sign of a consumer at work. */
  unattendedJob: string | undefined;
  /** When that job was added, started or fell due. */
  unattendedSince: Date | undefined;
  /** Since when the oldest waiting or running job could have run. Time in a delay or in back-off does not count. */
  runnableSince: Date | undefined;
  /** The jobs that have run longest under a live consumer, longest first. */
  running: RunningJob[];
  rateLimited: boolean;
}

interface Reply extends Omit<JobCounts, 'consumers'> {
  rateLimited: boolean;
  unattendedJob?: string;
  unattendedMs?: number;
  runnableMs?: number;
  running?: { id: string; startedMs: number; consumer: string }[];
}

const SAMPLED = 10;

/**
 * Reads a queue in one command. BullMQ's getters need ten, and cannot tell whether a consumer is at work. A working
 * consumer holds the lock of an active job or has hit its rate limit, and any live one sets `stalled-check`.
 * Jobs leave the wait list at its right end, and join the active list at its left.
 */
const readQueue = luaScript<string>(
  'outdeckReadQueue',
  `
local base = KEYS[1]
local function call(command, key, ...) return redis.call(command, base .. key, ...) end
local function has(key) return call('EXISTS', key) == 1 end
local function at(command, key, index, ...) return unpack(call(command, key, index, index, ...)) end

-- BullMQ 5 moves the jobs of a paused queue to a list of their own.
local listed, prioritized = call('LLEN', 'wait') + call('LLEN', 'paused'), call('ZCARD', 'prioritized')
local queue = {
  waiting = listed + prioritized, waitingChildren = call('ZCARD', 'waiting-children'), active = call('LLEN', 'active'),
  delayed = call('ZCARD', 'delayed'), failed = call('ZCARD', 'failed'), completed = call('ZCARD', 'completed'),
  paused = call('HEXISTS', 'meta', 'paused') == 1, rateLimited = has('limiter'),
}

-- BullMQ does not record when a job left a delay, so that time is worked out from its options. It stays unknown after
-- a back-off of the consumer's own kind, and where a job was started again without having failed. True if it is known.
local function noteRunnable(id, isActive)
  local job = call('HMGET', id, 'timestamp', 'processedOn', 'ats', 'atm', 'opts')
  local isJson, options = pcall(cjson.decode, job[5] or '{}')
  if not (job[1] and isJson) then return end
  local failures, since = tonumber(job[4]) or 0, nil
  if (tonumber(job[3]) or 0) - (isActive and 1 or 0) ~= failures then return end
  if failures == 0 then
    since = job[1] + (tonumber(options.delay) or 0)
  elseif job[2] and not isActive then
    local backoff = type(options.backoff) == 'table' and options.backoff or { type = 'fixed' }
    local factor = ({ fixed = 1, exponential = 2 ^ math.min(failures - 1, 64) })[backoff.type]
    since = factor and job[2] + factor * (tonumber(backoff.delay) or 0)
  end
  if since then queue.runnableMs = math.min(queue.runnableMs or since, since) end
  return since ~= nil
end

local function noteFirstKnown(ids, from, to, step)
  for index = from, to, step do
    if noteRunnable(ids[index]) then return end
  end
end

if listed > 0 then
  local ids = call('LRANGE', 'wait', -${SAMPLED}, -1)
  noteFirstKnown(ids, #ids, 1, -1)
end
if prioritized > 0 then
  -- A score is the priority, shifted left by 32 bits. The jobs of the lowest priority may starve.
  local _, last = at('ZRANGE', 'prioritized', -1, 'WITHSCORES')
  for _, score in ipairs({ 0, last - last % 2 ^ 32 }) do
    local ids = call('ZRANGE', 'prioritized', score, '+inf', 'BYSCORE', 'LIMIT', 0, ${SAMPLED})
    noteFirstKnown(ids, 1, #ids, 1)
  end
end

-- A lock holds its consumer's id. The oldest active jobs may be those of a dead consumer, while a live one runs others.
local function noteRunning(from, to)
  for _, id in ipairs(call('LRANGE', 'active', from, to)) do
    local token = call('GET', id .. ':lock')
    if token then
      local started, name = unpack(call('HMGET', id, 'processedOn', 'pb'))
      queue.running = queue.running or {}
      table.insert(queue.running, { id = id, startedMs = tonumber(started), consumer = name or string.sub(token, 1, 8) })
      noteRunnable(id, true)
    end
  end
end
if queue.active > 0 then noteRunning(-${SAMPLED}, -1) end
if queue.active > ${SAMPLED} and not queue.running then noteRunning(0, ${SAMPLED - 1}) end
local isAtWork = queue.running ~= nil or queue.rateLimited
queue.listening = queue.running ~= nil or has('stalled-check')

local function unattended()
  if isAtWork and not queue.paused then return end
  if queue.waiting > 0 then
    local id = at('LRANGE', 'paused', -1) or at('LRANGE', 'wait', -1) or at('ZRANGE', 'prioritized', 0)
    return id, call('HGET', id, 'timestamp')
  end
  if queue.active > 0 and not queue.listening then
    local id = at('LRANGE', 'active', -1)
    return id, call('HGET', id, 'processedOn')
  end
  if queue.delayed == 0 then return end
  local id, score = at('ZRANGE', 'delayed', 0, 'WITHSCORES')
  return id, math.floor(score / ${DELAYED_SCORES_PER_MS})
end

local id, since = unattended()
queue.unattendedJob, queue.unattendedMs = id, tonumber(since or '')
return cjson.encode(queue)`,
);

const timeOf = (ms: number | undefined): Date | undefined => (ms === undefined ? undefined : new Date(ms));

async function inspectQueue(server: QueueServer, name: string, clients?: Clients): Promise<QueueReport> {
  const prefix = server.prefixOf(name);
  const reply: Reply = JSON.parse(await server.use((client) => readQueue(client, [queueKey(prefix, name, '')], [])));
  const { unattendedJob, unattendedMs, runnableMs, running = [], ...counts } = reply;
  return {
    ...counts,
    prefix,
    consumers: clients ? (consumersByPrefix(clients, name).get(prefix) ?? 0) : null,
    listening: hasCheckedLately(server, prefix, name, reply.listening),
    unattendedJob,
    unattendedSince: timeOf(unattendedMs),
    runnableSince: timeOf(runnableMs),
    running: running
      .filter(({ startedMs }) => startedMs)
      .sort((a, b) => a.startedMs - b.startedMs)
      .map(({ startedMs, ...job }) => ({ ...job, seconds: Math.max(0, Date.now() - startedMs) / 1000 })),
  };
}

/** BullMQ's view of each queue. One that has no valid name, or whose keys Redis refuses, is left out. */
export async function inspectQueues(server: QueueServer, names: string[]): Promise<Map<string, QueueReport>> {
  const reports = new Map<string, QueueReport>();
  const valid = names.filter((name) => !queueNameProblem(name));
  if (valid.length === 0) return reports;
  const clients = await countClients(server);
  await Promise.all(
    valid.map(async (name) => {
      try {
        reports.set(name, await inspectQueue(server, name, clients));
      } catch (error) {
        // Redis as a whole was checked before. One queue's error must not make it look down.
        if (!isOutdeckError(error)) throw error;
      }
    }),
  );
  return reports;
}

const SAMPLED_JOBS = 5;

/** About how much memory a queue's finished jobs take, from the size of the newest few. */
export function finishedJobBytes(server: QueueServer, name: string, finished: number): Promise<number> {
  const key = (suffix: string): string => queueKey(server.prefixOf(name), name, suffix);
  return server.use(async (client) => {
    const newest = ['completed', 'failed'].map((state) => client.zrevrange(key(state), 0, SAMPLED_JOBS - 1));
    const ids = (await Promise.all(newest)).flat();
    const sizes = await Promise.all(ids.map((id) => unlessRefused(client.memory('USAGE', key(id)))));
    return (finished * sizes.reduce<number>((sum, size) => sum + (size ?? 0), 0)) / Math.max(1, ids.length);
  });
}
