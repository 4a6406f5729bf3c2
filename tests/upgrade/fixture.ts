import { readFile, writeFile } from 'node:fs/promises';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { Redis } from 'ioredis';
import pg from 'pg';

const FILE = new URL('./0.1.0.json.gz', import.meta.url);
const DAY_MS = 86_400_000;
/** BullMQ scores a delayed job with its time in milliseconds, multiplied by this. */
const DELAY_SCALE = 4096;

/** What a release left in Postgres and Redis. make-fixture.ts writes it. */
export interface Fixture {
  madeAt: number;
  /** From pg_dump. */
  postgres: string;
  /** Commands, which any version of Redis can load. */
  redis: string[][];
  secrets: { OUTDECK_SECRET: string; password: string; cookie: string; token: string };
  runs: { paused: string; preview: string; purge: string };
  /** The release's answers to GET requests, by path. */
  answers: Record<string, unknown>;
}

export async function redisCommands(redis: Redis): Promise<string[][]> {
  const readers: Record<string, (key: string) => Promise<string[][]>> = {
    string: async (key) => [['SET', key, String(await redis.get(key))]],
    hash: async (key) => [['HSET', key, ...Object.entries(await redis.hgetall(key)).flat()]],
    list: async (key) => [['RPUSH', key, ...(await redis.lrange(key, 0, -1))]],
    set: async (key) => [['SADD', key, ...(await redis.smembers(key))]],
    zset: async (key) => [['ZADD', key, ...(await redis.zrange(key, '0', '-1', 'WITHSCORES')).flat().reverse()]],
    stream: async (key) => (await redis.xrange(key, '-', '+')).map(([id, fields]) => ['XADD', key, id, ...fields]),
  };
  const commands: string[][] = [];
  for (const key of (await redis.keys('*')).sort()) {
    const ttl = await redis.pttl(key);
    commands.push(...((await readers[await redis.type(key)]?.(key)) ?? []));
    if (ttl > 0) commands.push(['PEXPIRE', key, String(ttl)]);
  }
  return commands;
}

export function writeFixture(fixture: Fixture): Promise<void> {
  return writeFile(FILE, gzipSync(JSON.stringify(fixture), { level: 9 }));
}

/** The fixture as if it had been made just now, so that its sessions, previews and retention periods never run out. */
export async function readFixture(): Promise<Fixture> {
  const text = gunzipSync(await readFile(FILE)).toString();
  const { madeAt } = JSON.parse(text) as Fixture;
  const shiftMs = Math.floor((Date.now() - madeAt) / 1000) * 1000;
  const shiftDate = (_: string, day: string, separator: string, time: string): string =>
    new Date(Date.parse(`${day}T${time}Z`) + shiftMs).toISOString().slice(0, 19).replace('T', separator);
  const shiftNumber = (digits: string): string => {
    const scale = digits.length === 13 ? 1 : DELAY_SCALE;
    return Math.abs(Number(digits) / scale - madeAt) < 30 * DAY_MS ? String(Number(digits) + shiftMs * scale) : digits;
  };
  return JSON.parse(
    text.replace(/(\d{4}-\d\d-\d\d)([T ])(\d\d:\d\d:\d\d)/g, shiftDate).replace(/\b(\d{13}|\d{16})\b/g, shiftNumber),
  );
}

export async function restore(fixture: Fixture, databaseUrl: string, redis: Redis): Promise<void> {
  // A client of its own, because a dump empties the session's search_path.
  const client = new pg.Client(databaseUrl);
  await client.connect();
  await client.query(fixture.postgres).finally(() => client.end());
  await Promise.all(fixture.redis.map(([command = '', ...args]) => redis.call(command, ...args)));
}
