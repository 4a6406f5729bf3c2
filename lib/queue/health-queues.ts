import { isOutdeckError } from '@/lib/domain/errors';
import type { JobCounts } from '@/lib/domain/health';
import { queueNameProblem } from '@/lib/domain/jobs';
import { masterNodes, unlessRefused } from './health-server';
import { queueKey } from './keys';
import { luaScript } from './script';
import type { QueueServer } from './server';

export interface QueueReport extends JobCounts {
  /** The job that a consumer would take next. It is given only while there is no sign of a consumer at work. */
  unattendedJob: string | undefined;
  /** When that job was added, started or fell due. */
  unattendedSince: Date | undefined;
}

type Reply = [
  waiting: number,
  waitingChildren: number,
  active: number,
  delayed: number,
  failed: number,
  completed: number,
  paused: number,
  unattendedId?: string,
  unattendedSince?: string | null,
];

/**
 * Reads a queue in one command. BullMQ's getters need ten, and cannot tell whether a consumer is at work. A working
 * consumer holds the lock of an active job or has hit its rate limit, and any live one renews `stalled-check`.
 */
const readQueue = luaScript<Reply>(
  'outdeckReadQueue',
  `
local base = KEYS[1]
local function size(command, key) return redis.call(command, base .. key) end
local function has(key) return redis.call('EXISTS', base .. key) == 1 end
local function first(command, key, index, ...) return unpack(redis.call(command, base .. key, index, index, ...)) end

-- BullMQ 5 moves the jobs of a paused queue to a list of their own.
local waiting = size('LLEN', 'wait') + size('LLEN', 'paused') + size('ZCARD', 'prioritized')
local active, delayed = size('LLEN', 'active'), size('ZCARD', 'delayed')
local paused = redis.call('HEXISTS', base .. 'meta', 'paused')

local function unattended()
  if waiting + active + delayed == 0 then return end
  if paused == 0 then
    if has('limiter') then return end
    for _, id in ipairs(redis.call('LRANGE', base .. 'active', 0, 9)) do
      if has(id .. ':lock') then return end
    end
  end
  if waiting > 0 then
    local id = first('LRANGE', 'paused', -1) or first('LRANGE', 'wait', -1) or first('ZRANGE', 'prioritized', 0)
    return id, redis.call('HGET', base .. id, 'timestamp')
  end
  if active > 0 and not has('stalled-check') then
    local id = first('LRANGE', 'active', -1)
    return id, redis.call('HGET', base .. id, 'processedOn')
  end
  -- A delayed job's score is its due time, shifted left by 12 bits.
  local id, score = first('ZRANGE', 'delayed', 0, 'WITHSCORES')
  if id then return id, string.format('%.0f', math.floor(score / 4096)) end
end

return { waiting, size('ZCARD', 'waiting-children'), active, delayed, size('ZCARD', 'failed'), size('ZCARD', 'completed'), paused, unattended() }`,
);

/** Counts clients by name, without the suffix that names one worker. Undefined where CLIENT LIST is not allowed. */
function countClients(server: QueueServer): Promise<Map<string, number> | undefined> {
  return server.use(async (client) => {
    const lists = await unlessRefused(Promise.all(masterNodes(client).map((node) => node.client('LIST'))));
    if (!lists) return undefined;
    const counts = new Map<string, number>();
    for (const [, name = '', db] of lists.join('\n').matchAll(/ name=(\S+?)(?::w:\S*)? .*? db=(\d+) /g))
      if (Number(db) === server.target.options.db) counts.set(name, (counts.get(name) ?? 0) + 1);
    return counts;
  });
}

async function inspectQueue(server: QueueServer, name: string, clients?: Map<string, number>): Promise<QueueReport> {
  const [waiting, waitingChildren, active, delayed, failed, completed, paused, id, since] = await server.use((client) =>
    readQueue(client, [queueKey(server.prefixOf(name), name, '')], []),
  );
  // Node's workers put the queue into their client's name in base64. Those of Python, Elixir and .NET put it in as it is.
  const named = (spelling: string): number => clients?.get(`${server.prefixOf(name)}:${spelling}`) ?? 0;
  const consumers = clients ? named(Buffer.from(name).toString('base64')) + named(name) : null;
  const unattendedSince = since ? new Date(Number(since)) : undefined;
  return {
    waiting,
    waitingChildren,
    active,
    delayed,
    failed,
    completed,
    paused: paused === 1,
    consumers,
    unattendedJob: id,
    unattendedSince,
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
