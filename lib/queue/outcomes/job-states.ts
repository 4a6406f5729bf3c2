import { queueKey, receiptKey } from '../keys';
import type { LaneName } from '../relay/receipts';
import { luaScript } from '../script';
import type { QueueServer } from '../server';

export type JobState =
  /** `untouched` has never been given to a consumer. */
  | { state: 'untouched' | 'open' | 'completed' | 'gone' }
  | { state: 'failed'; error: string; stack: string | null; attempts: number | null };

const read = luaScript<(string | [string, string, string])[] | null>(
  'outdeckJobStates',
  `
local receipt, completed, failed = unpack(KEYS)
if (tonumber(redis.call('HGET', receipt, 'last')) or 0) < tonumber(ARGV[1]) then return nil end
local states = {}
for i = 3, #ARGV do
  local id = ARGV[i]
  local job = redis.pcall('HMGET', ARGV[2] .. id, 'timestamp', 'processedOn', 'finishedOn')
  if job.err and not string.find(job.err, 'WRONGTYPE') then return job end
  local state = job[2] and 'open' or 'untouched'
  if not job[1] then state = 'gone'
  elseif job[3] and redis.call('ZSCORE', completed, id) then state = 'completed'
  elseif job[3] and redis.call('ZSCORE', failed, id) then
    local failure = redis.call('HMGET', ARGV[2] .. id, 'failedReason', 'stacktrace', 'atm')
    state = { string.sub(failure[1] or '', 1, 16000), #(failure[2] or '') < 200000 and failure[2] or '', failure[3] or '' }
  end
  states[i - 2] = state
end
return states`,
);

/** BullMQ keeps one stack per attempt, as a JSON array. */
function lastStack(stacks: string): string | null {
  try {
    const stack: unknown = JSON.parse(stacks).at(-1);
    return typeof stack === 'string' ? stack : null;
  } catch {
    return null;
  }
}

/** The jobs' states, or nothing if Redis no longer knows `batch`: then a missing job is a loss, not a removal. */
export async function readJobStates(
  redis: QueueServer,
  { outboxId, queue }: LaneName,
  batch: number,
  jobIds: readonly string[],
): Promise<JobState[] | undefined> {
  const { prefix } = redis;
  const keys = [
    receiptKey(prefix, outboxId, queue),
    queueKey(prefix, queue, 'completed'),
    queueKey(prefix, queue, 'failed'),
  ];
  const states = await redis.use((client) => read(client, keys, [batch, queueKey(prefix, queue, ''), ...jobIds]));
  return states?.map((state) => {
    if (typeof state === 'string') return { state } as JobState;
    const [error, stacks, attempts] = state;
    return { state: 'failed', error, stack: lastStack(stacks), attempts: Number(attempts) || null };
  });
}
