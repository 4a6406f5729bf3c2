import { setMaxListeners } from 'node:events';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { call } from '@orpc/server';
import { execa } from 'execa';
import { Redis } from 'ioredis';
import pg from 'pg';
import { startPostgres } from '@/lib/demo/services/postgres';
import { startRedis } from '@/lib/demo/services/redis';
import { drain } from '@/lib/operations/drain';
import { messageActions } from '@/lib/operations/messages/actions';
import type { Outbox } from '@/lib/operations/outbox';
import { openFleet } from '@/lib/runtime/fleet';
import { Link } from '../../support/link';
import { scratchDirectory } from '../../support/scratch';
import { TOPICS } from './producers';
import { RelayProcess } from './relay-process';

const OPERATOR = { kind: 'person', name: 'operator@example.com', role: 'admin' };

const inDatabase = (url: string, name: string): string => Object.assign(new URL(url), { pathname: name }).href;

function databaseAt(url: string, redisUrl: string, cli: string) {
  const env = { DATABASE_URL: url, REDIS_URL: redisUrl };
  const pool = new pg.Pool({ connectionString: url }).on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));
  const fleet = openFleet({ ...env, OUTDECK_LOG_LEVEL: 'silent' });
  return {
    url,
    outbox: fleet.outboxes[0] as Outbox,
    retry: (q: string) => call(messageActions.retry, { outbox: 'default', q }, { context: { fleet, actor: OPERATOR } }),
    sql: async (text: string) => (await pool.query(text)).rows,
    outdeck: (...args: string[]) => execa(process.execPath, [cli, ...args], { env, extendEnv: false, cwd: tmpdir() }),
    close: () => Promise.all([pool.end(), fleet.close()]),
  };
}

async function routeFanOuts(outdeck): Promise<void> {
  for (const [topic, queues] of Object.entries(TOPICS)) {
    if (queues.length > 1) await outdeck('route', 'set', topic, ...queues);
  }
}

/** The copy is made after the original has relayed to every queue, so it starts with the original's lanes. */
async function createDatabases(
  serverUrl: string,
  [original, copy]: ReturnType<typeof databaseAt>[],
  setUp,
): Promise<void> {
  const admin = new pg.Client(serverUrl);
  await admin.connect();
  try {
    await admin.query('CREATE DATABASE original');
    await original.outdeck('migrate');
    await setUp(original.outdeck);
    if (!copy) return;
    for (const topic of Object.keys(TOPICS))
      await original.sql(`SELECT outdeck.enqueue('${topic}', '{"warmUp":true}')`);
    await drain(original.outbox);
    await admin.query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'original'`);
    await admin.query('CREATE DATABASE copy TEMPLATE original');
  } finally {
    await admin.end();
  }
}

/** Sets up private servers, `workers` relays on a database and one on its copy, runs `work` on them, and takes it all down. */
export async function withStand({ cli, relayArgs, workers, hasCopy, setUp = routeFanOuts, log, signal }, work) {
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
    redis.on('error', () => {});
    const producerLink = await Link.to(postgres.url);
    undo.push(() => Promise.all([redis.disconnect(), producerLink.close()]));

    const names = hasCopy ? ['original', 'copy'] : ['original'];
    const databases = names.map((name) => databaseAt(inDatabase(postgres.url, name), redisServer.url, cli));
    undo.push(() => Promise.all(databases.map((database) => database.close())));
    await createDatabases(postgres.url, databases, setUp);

    const relayUrls = [...Array(workers).fill(databases[0].url), ...databases.slice(1).map(({ url }) => url)];
    const relays = await Promise.all(
      relayUrls.map((databaseUrl) => RelayProcess.start(relayArgs, { databaseUrl, redisUrl: redisServer.url, log })),
    );
    undo.push(() => Promise.all(relays.map((relay) => relay.stop())));

    const turns = new Map();
    undo.push(() => Promise.allSettled(turns.values()));
    const either = AbortSignal.any([signal, ended.signal]);
    setMaxListeners(0, either);
    return await work({
      directory,
      postgres,
      redisServer,
      redis,
      producerLink,
      relays,
      databases,
      producerUrls: names.map((name) => inDatabase(producerLink.url, name)),
      tally: { evictedKeys: 0 },
      signal: either,
      /** The rows of all the databases together. */
      sql: async (text) => (await Promise.all(databases.map(({ sql }) => sql(text)))).flat(),
      /** Faults overlap, but two that restart or reconfigure one server take turns. */
      inTurn: (server, fault) => turns.set(server, Promise.resolve(turns.get(server)).then(fault)).get(server),
    });
  } finally {
    ended.abort();
    for (const step of undo.reverse()) await step();
  }
}
