import { databasesKey } from '../keys';
import { luaScript } from '../script';
import type { QueueServer } from '../server';

// A database and its copies have one outbox id. Their workers sign a sorted set in Redis, scored by Redis's own clock,
// which is the only way in which one of them can learn of the others.

export interface RelayingDatabase {
  /** The run of Postgres and the database in it, as in a receipt's name. */
  server: string;
  isProduction: boolean;
}

/** Longer than the time between two looks of a running worker. */
export const WATCHED_WITHIN_MS = 5_000;
const PRODUCTION = ' production';

const prelude = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)`;

const sign = luaScript<null>(
  'outdeckSignAsRelaying',
  `${prelude}
-- A full Redis allows a deletion, and then lets the script write on.
redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now - ${WATCHED_WITHIN_MS})
redis.call('ZADD', KEYS[1], now, ARGV[1])
redis.call('PEXPIRE', KEYS[1], ${WATCHED_WITHIN_MS})`,
);

const read = luaScript<[entry: string, signedMs: string][]>(
  'outdeckReadRelaying',
  `${prelude}
local entries = redis.call('ZRANGEBYSCORE', KEYS[1], now - ${WATCHED_WITHIN_MS}, '+inf')
for i, entry in ipairs(entries) do entries[i] = { entry, redis.call('ZSCORE', KEYS[1], entry) } end
return entries`,
);

export async function signAsRelaying(redis: QueueServer, outboxId: string, database: RelayingDatabase): Promise<void> {
  const entry = database.server + (database.isProduction ? PRODUCTION : '');
  await redis.use((client) => sign(client, [databasesKey(redis.prefix, outboxId)], [entry]));
}

/** The databases of this outbox whose workers have looked at this Redis in the last moments. */
export async function relayingDatabases(
  redis: QueueServer,
  outboxId: string,
): Promise<(RelayingDatabase & { signedMs: number })[]> {
  const entries = await redis.use((client) => read(client, [databasesKey(redis.prefix, outboxId)], []));
  return entries.map(([entry, signedMs]) => ({
    server: entry.replace(PRODUCTION, ''),
    isProduction: entry.endsWith(PRODUCTION),
    signedMs: Number(signedMs),
  }));
}
