import { queueKey } from '../keys';
import { luaScript } from '../script';
import type { QueueServer } from '../server';

const EVENTS_PER_CALL = 2_000;
const MAX_CALLS = 10;

export type Ending = { event: 'completed' | 'removed' } | { event: 'failed'; error: string };

export interface QueueActivity {
  /** The last event read, to go on from. */
  cursor: string;
  /** How each job last ended, as far as the trimmed stream still tells. */
  endings: Map<string, Ending>;
  /** The jobs that have not ended. Draining or obliterating a queue changes this, and leaves no event. */
  open: number;
  prioritized: number;
}

const read = luaScript<[string, number, number, number, string[]]>(
  'outdeckJobEndings',
  `
local events = redis.call('XRANGE', KEYS[1], '(' .. ARGV[1], '+', 'COUNT', ARGV[2])
local endings, count = {}, 0
for _, entry in ipairs(events) do
  local fields = entry[2]
  local event = fields[2]
  if event == 'completed' or event == 'failed' or event == 'removed' then
    endings[count + 1], endings[count + 2] = event, fields[4]
    endings[count + 3] = event == 'failed' and string.sub(fields[6] or '', 1, 16000) or ''
    count = count + 3
  end
end
local cursor = #events > 0 and events[#events][1] or ARGV[1]
local prioritized = redis.call('ZCARD', KEYS[2])
local open = prioritized + redis.call('ZCARD', KEYS[3])
for i = 4, #KEYS do open = open + redis.call('LLEN', KEYS[i]) end
return { cursor, #events, open, prioritized, endings }`,
);

/** Reads on in a queue's event stream. It is the only witness to jobs that are removed as they finish. */
export async function readActivity(redis: QueueServer, queue: string, after = '0-0'): Promise<QueueActivity> {
  const keys = ['events', 'prioritized', 'delayed', 'wait', 'paused', 'active'].map((name) =>
    queueKey(redis.prefix, queue, name),
  );
  const activity: QueueActivity = { cursor: after, endings: new Map(), open: 0, prioritized: 0 };
  for (let calls = 0; calls < MAX_CALLS; calls++) {
    const [cursor, count, open, prioritized, endings] = await redis.use((client) =>
      read(client, keys, [activity.cursor, EVENTS_PER_CALL]),
    );
    Object.assign(activity, { cursor, open, prioritized });
    for (let index = 0; index < endings.length; index += 3) {
      const [event, jobId, error] = endings.slice(index, index + 3) as [Ending['event'], string, string];
      // Removing a finished job does not change how it ended.
      if (event !== 'removed' || !activity.endings.has(jobId)) activity.endings.set(jobId, { event, error });
    }
    if (count < EVENTS_PER_CALL) break;
  }
  return activity;
}
