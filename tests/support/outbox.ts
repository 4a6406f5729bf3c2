import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { Queue, Worker } from 'bullmq';
import { execa } from 'execa';
import { Redis } from 'ioredis';
import pg from 'pg';
import { inject, onTestFinished } from 'vitest';
import { startRedis } from '@/lib/demo/services/redis';
import { openFleet } from '@/lib/runtime/fleet';
import { scratchDirectory } from './scratch';

async function administer(statement) {
  const client = new pg.Client(inject('postgresUrl'));
  await client.connect();
  await client.query(statement).finally(() => client.end());
}

/** A database for several tests to share. Its user drops it. */
export async function createDatabase({ migrated = true, template = migrated ? 'migrated' : 'template0' } = {}) {
  const name = `t${randomUUID().replaceAll('-', '')}`;
  await administer(`CREATE DATABASE ${name} TEMPLATE ${template} STRATEGY FILE_COPY`);
  const drop = () => administer(`DROP DATABASE ${name} WITH (FORCE)`);
  return { url: inject('postgresUrl').replace(/postgres$/, name), drop };
}

/** The URL of a database that belongs to this test. */
export async function testDatabase(options = {}) {
  const { url, drop } = await createDatabase(options);
  onTestFinished(drop);
  return url;
}

/** A Redis server that belongs to this test. */
export async function testRedis(settings = {}, program = undefined) {
  const directory = scratchDirectory('redis');
  const server = await startRedis({ directory, settings: { save: '', ...settings }, program });
  onTestFinished(async () => {
    await server.stop('SIGKILL');
    await rm(directory, { recursive: true, force: true });
  });
  return server;
}

/** Runs the built command line with only the given settings. It is killed when the test ends. */
export function runCli(args, env, options = {}) {
  // These lead to the server programs.
  const { PATH, HOME, XDG_CACHE_HOME } = process.env;
  const child = execa(process.execPath, [inject('cli'), ...args], {
    env: { PATH, HOME, XDG_CACHE_HOME, ...env },
    extendEnv: false,
    cwd: tmpdir(),
    reject: false,
    ...options,
  });
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await child;
  });
  return child;
}

/** An outbox on its own database and Redis, with everything a test needs to drive and inspect it. */
export async function testOutbox({ env: extra = {}, migrated = true, redisSettings = {} } = {}) {
  const databaseUrl = extra.DATABASE_URL ?? (await testDatabase({ migrated }));
  const redisServer = await testRedis(redisSettings);
  const env = { DATABASE_URL: databaseUrl, REDIS_URL: redisServer.url, ...extra };
  const fleet = openFleet({ OUTDECK_LOG_LEVEL: 'silent', ...env });
  const pool = new pg.Pool({ connectionString: databaseUrl }).on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));
  const redis = new Redis(redisServer.url, { maxRetriesPerRequest: null, retryStrategy: () => 50 }).on(
    'error',
    () => {},
  );
  onTestFinished(async () => {
    redis.disconnect();
    await Promise.all([fleet.close(), pool.end()]);
  });

  const sql = async (text, values = []) => (await pool.query(text, values)).rows;
  const queue = (name) => new Queue(name, { connection: redis, skipMetasUpdate: true }).on('error', () => {});
  const cli = (...args) => runCli(args, env);

  return {
    env,
    fleet,
    outbox: fleet.outboxes[0],
    pool,
    redis,
    redisServer,
    sql,
    queue,
    cli,
    /** The last argument of oRPC's `call`. */
    as: (role = 'admin') => ({ context: { fleet, actor: { kind: 'person', name: `${role}@example.com`, role } } }),
    /** Runs a command with --json and gives its result, or throws what it printed. */
    async json(...args) {
      const { stdout, stderr, exitCode } = await cli(...args, '--json');
      if (!stdout) throw new Error(`outdeck ${args.join(' ')} exited with ${exitCode}: ${stderr}`);
      return JSON.parse(stdout);
    },
    /** Commits one event and gives its id. A string payload is taken as JSON text. */
    async enqueue(topic, payload = {}, { key, tenant, headers, sendAt, idempotencyKey } = {}) {
      const text = typeof payload === 'string' ? payload : JSON.stringify(payload);
      const values = [topic, text, key, tenant, headers, sendAt, idempotencyKey];
      return (await sql('SELECT outdeck.enqueue($1, $2::text, $3, $4, $5, $6, $7) AS id', values))[0].id;
    },
    /** Commits `count` events with the payloads {"n": 1}, {"n": 2}…, spread over `keys` keys, or keyless. */
    enqueueMany: (topic, count, { keys = 0, from = 1 } = {}) =>
      sql(
        `SELECT count(outdeck.enqueue($1, '{"n":' || n || '}', 'k' || n % nullif($4, 0)))
         FROM generate_series($2::int, $2 + $3 - 1) n`,
        [topic, from, count, keys],
      ),
    /** The waiting jobs of a queue, oldest first. */
    jobs: (name) => queue(name).getJobs(['waiting'], 0, -1, true),
    /** Starts a real BullMQ worker, closed when the test ends. */
    consume(name, processor, options = {}) {
      const worker = new Worker(name, processor, { connection: { url: redisServer.url }, ...options });
      onTestFinished(() => worker.close(true));
      return worker.on('error', () => {});
    },
  };
}
