import { randomUUID } from 'node:crypto';
import { type LaneName, receiptKey } from '../keys';
import { laneScript } from '../ledger';
import type { QueueServer } from '../server';

// A queue's receipt is a hash: `owner` (who may send), `last` (the latest batch added) and, under each batch's
// number, the ids of its jobs, until Postgres is known to have them marked. ledger.ts keeps three more fields in it.

export interface Receipt {
  /** Only a send that shows this is accepted, until the receipt is opened again. */
  owner: string;
  lastBatch: number;
  /** Jobs that wait for a consumer. */
  depth: number;
  /** Batches that Redis took and Postgres has not marked. */
  unmarked: { batch: number; jobIds: string[] }[];
}

const open = laneScript<[number, number, [number, string][]]>(
  'outdeckOpenReceipt',
  `
local owner, marked, measureDepth = ARGV[2], tonumber(ARGV[3]), ARGV[4] == '1'
-- A full Redis allows a deletion, and then lets the script write on.
call('HDEL', receipt, 'owner')
call('HSET', receipt, 'owner', owner)
call('PERSIST', receipt)
local unmarked = {}
for _, field in ipairs(call('HKEYS', receipt)) do
  local batch = tonumber(field)
  if batch and batch > marked then unmarked[#unmarked + 1] = { batch, call('HGET', receipt, field) } end
end
local depth = measureDepth and call('LLEN', wait) + call('LLEN', paused) + call('ZCARD', prefix .. 'prioritized') or 0
return { tonumber(call('HGET', receipt, 'last')) or 0, depth, unmarked }`,
);

/** Takes the receipt over, so that any earlier owner's late send adds nothing, and reads it. */
export async function openReceipt(
  redis: QueueServer,
  lane: LaneName & { lastBatch: number },
  { measureDepth = false } = {},
): Promise<Receipt> {
  const owner = randomUUID();
  const [lastBatch, depth, entries] = await open(redis, lane, [owner, lane.lastBatch, Number(measureDepth)]);
  const unmarked = entries.map(([batch, jobIds]) => ({ batch, jobIds: jobIds.split(',') }));
  return { owner, lastBatch, depth, unmarked };
}

/** A database that is restored from a backup up to this old finds the receipt that it left. */
const KEEP_OLD_RECEIPT_SECONDS = 35 * 86_400;

const copy = laneScript<null>(
  'outdeckCopyReceipt',
  `
local target, seconds = ARGV[2], ARGV[3]
call('HDEL', receipt, 'owner')
local fields = call('EXISTS', target) == 0 and call('HGETALL', receipt) or {}
for i = 1, #fields, 2 do call('HSET', target, fields[i], fields[i + 1]) end
call('EXPIRE', receipt, seconds)`,
);

/**
 * Gives a new run of Postgres a receipt of its own, with what the old one says. Nothing tells a restarted or restored
 * database from a copy whose original goes on, so the old receipt stays. It expires unless its owner uses it again.
 */
export async function copyReceipt(redis: QueueServer, lane: LaneName, server: string): Promise<void> {
  await copy(redis, lane, [receiptKey(redis.prefix, { ...lane, server }), KEEP_OLD_RECEIPT_SECONDS]);
}

export async function readLastBatch(redis: QueueServer, lane: LaneName): Promise<number> {
  return Number(await redis.use((client) => client.hget(receiptKey(redis.prefix, lane), 'last')));
}

const remove = laneScript<null>(
  'outdeckRemoveReceipt',
  `
call('EXPIRE', receipt, ARGV[2])
-- A copy of this database may still have jobs in the ledger.
if call('SCARD', unfinished) <= 1 and call('HLEN', failures) <= 1 and call('EXISTS', completions) == 0 then
  call('DEL', ledger, unfinished, failures, pastFailures, backOffs)
end`,
);

/** A receipt from another run of Postgres may be in use by the original of this database, so it only expires. */
export async function removeReceipt(redis: QueueServer, lane: LaneName & { currentServer: string }): Promise<void> {
  await remove(redis, lane, [lane.server === lane.currentServer ? 0 : KEEP_OLD_RECEIPT_SECONDS]);
}

/** Lets batches be added again after the newest job was lost, once nothing is left to send again before them. */
export async function forgetNewestJob(redis: QueueServer, lane: LaneName): Promise<void> {
  await redis.use((client) => client.hdel(receiptKey(redis.prefix, lane), 'newest'));
}
