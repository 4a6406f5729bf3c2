import { randomUUID } from 'node:crypto';
import { queueKey, receiptKey } from '../keys';
import { luaScript } from '../script';
import type { QueueServer } from '../server';

// A queue's receipt is a hash: `owner` (who may send), `last` (the latest batch added) and, under each batch's
// number, the ids of its jobs, until Postgres is known to have them marked.

export interface LaneName {
  outboxId: string;
  queue: string;
}

export interface Receipt {
  /** Only a send that shows this is accepted, until the receipt is opened again. */
  owner: string;
  lastBatch: number;
  /** Jobs that wait for a consumer. */
  depth: number;
  /** Batches that Redis took and Postgres has not marked. */
  unmarked: { batch: number; jobIds: string[] }[];
}

const open = luaScript<[number, number, [number, string][]]>(
  'outdeckOpenReceipt',
  `
local receipt, marked = KEYS[1], tonumber(ARGV[2])
-- A full Redis allows a deletion, and then lets the script write on.
redis.call('HDEL', receipt, 'owner')
redis.call('HSET', receipt, 'owner', ARGV[1])
local unmarked = {}
for _, field in ipairs(redis.call('HKEYS', receipt)) do
  local batch = tonumber(field)
  if batch and batch > marked then
    unmarked[#unmarked + 1] = { batch, redis.call('HGET', receipt, field) }
  elseif batch then
    redis.call('HDEL', receipt, field)
  end
end
local depth = ARGV[3] == '1'
  and redis.call('LLEN', KEYS[2]) + redis.call('LLEN', KEYS[3]) + redis.call('ZCARD', KEYS[4]) or 0
return { tonumber(redis.call('HGET', receipt, 'last')) or 0, depth, unmarked }`,
);

/** Takes the receipt over, so that any earlier owner's late send adds nothing, and reads it. */
export async function openReceipt(
  redis: QueueServer,
  { outboxId, queue, lastBatch: marked }: LaneName & { lastBatch: number },
  { measureDepth = false } = {},
): Promise<Receipt> {
  const { prefix } = redis;
  const owner = randomUUID();
  const keys = [
    receiptKey(prefix, outboxId, queue),
    ...['wait', 'paused', 'prioritized'].map((name) => queueKey(prefix, queue, name)),
  ];
  const [lastBatch, depth, entries] = await redis.use((client) =>
    open(client, keys, [owner, marked, Number(measureDepth)]),
  );
  return {
    owner,
    lastBatch,
    depth,
    unmarked: entries.map(([batch, jobIds]) => ({ batch, jobIds: jobIds.split(',') })),
  };
}

export async function readLastBatch(redis: QueueServer, { outboxId, queue }: LaneName): Promise<number> {
  return Number(await redis.use((client) => client.hget(receiptKey(redis.prefix, outboxId, queue), 'last')));
}
