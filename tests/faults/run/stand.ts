import { setMaxListeners } from 'node:events';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { Redis } from 'ioredis';
import pg from 'pg';
import { startPostgres } from '@/lib/demo/services/postgres';
import { startRedis } from '@/lib/demo/services/redis';
import { Link } from '../../support/link';
import { scratchDirectory } from '../../support/scratch';
import { TOPICS } from './producers';
import { RelayProcess } from './relay-process';

const RELAYS = 3;

/** Sets up private servers and three relays, runs `work` on them, and takes it all down. */
export async function withStand({ cli, relayArgs, log, signal }, work) {
  const directory = scratchDirectory('faults');
  const ended = new AbortController();
  const undo = [() => rm(directory, { recursive: true, force: true })];
  try {
    // Without fsync Postgres still survives its own crash, since the machine stays up.
    const settings = { fsync: 'off', shared_buffers: '256MB', max_wal_size: '256MB' };
    const postgres = await startPostgres({ directory: join(directory, 'postgres'), settings });
    undo.push(() => postgres.stop('SIGQUIT'));
    const redisServer = await startRedis({ directory: join(directory, 'redis'), settings: { save: '' } });
    undo.push(() => redisServer.stop('SIGKILL'));

    const redis = new Redis(redisServer.url, { maxRetriesPerRequest: null, retryStrategy: () => 50 });
    const pool = new pg.Pool({ connectionString: postgres.url });
    for (const client of [redis, pool]) client.on('error', () => {});
    pool.on('connect', (client) => client.on('error', () => {}));
    const producerLink = await Link.to(postgres.url);
    undo.push(() => Promise.all([redis.disconnect(), pool.end(), producerLink.close()]));

    const env = { DATABASE_URL: postgres.url, REDIS_URL: redisServer.url };
    const outdeck = (...args) => execa(process.execPath, [cli, ...args], { env, extendEnv: false, cwd: tmpdir() });
    await outdeck('migrate');
    for (const [topic, queues] of Object.entries(TOPICS)) {
      if (queues.length > 1) await outdeck('route', 'set', topic, ...queues);
    }

    const addresses = { databaseUrl: postgres.url, redisUrl: redisServer.url, log };
    const relays = await Promise.all(Array.from({ length: RELAYS }, () => RelayProcess.start(relayArgs, addresses)));
    undo.push(() => Promise.all(relays.map((relay) => relay.stop())));

    const turns = new Map();
    undo.push(() => Promise.allSettled(turns.values()));
    const either = AbortSignal.any([signal, ended.signal]);
    setMaxListeners(0, either);
    return await work({
      postgres,
      redisServer,
      redis,
      producerLink,
      relays,
      outdeck,
      signal: either,
      sql: async (text) => (await pool.query(text)).rows,
      /** Faults overlap, but two that restart or reconfigure one server take turns. */
      inTurn: (server, fault) => turns.set(server, Promise.resolve(turns.get(server)).then(fault)).get(server),
    });
  } finally {
    ended.abort();
    for (const step of undo.reverse()) await step();
  }
}
