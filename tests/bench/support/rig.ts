import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { Redis } from 'ioredis';
import pg from 'pg';
import { startPostgres } from '@/lib/demo/services/postgres';
import { startRedis } from '@/lib/demo/services/redis';
import { scratchDirectory } from '../../support/scratch';

export const CLI = join(import.meta.dirname, '../../../dist/outdeck.js');
export const baseline = (name) => join(import.meta.dirname, '../baselines', `${name}.js`);

export async function until(isDone, everyMs = 10) {
  for (const deadline = Date.now() + 600_000; !(await isDone()); await sleep(everyMs)) {
    if (Date.now() > deadline) throw new Error('Gave up after ten minutes.');
  }
}

export type Rig = Awaited<ReturnType<typeof startRig>>;
export type BenchDatabase = Awaited<ReturnType<Rig['create']>>;

/** A durable Postgres with stock settings but those given, and a Redis. */
export async function startRig(settings = {}) {
  const directory = scratchDirectory('bench');
  const postgres = await startPostgres({ directory: join(directory, 'postgres'), settings });
  const server = await startRedis({ directory, settings: { save: '' } });
  const admin = new pg.Pool({ connectionString: postgres.url });
  const redis = new Redis(server.url);
  const templates = new Map();
  let databases = 0;

  async function create(template) {
    const name = `bench${++databases}`;
    await admin.query(`CREATE DATABASE ${name} TEMPLATE ${template} STRATEGY FILE_COPY`);
    const url = postgres.url.replace(/postgres$/, name);
    const pool = new pg.Pool({ connectionString: url, max: 40, application_name: 'bench' }).on('error', () => {});
    const env = { DATABASE_URL: url, REDIS_URL: server.url, OUTDECK_SECRET: 'b'.repeat(32), OUTDECK_LOG_LEVEL: 'warn' };
    const children = [];
    const run = (args, extra = {}) => execa(process.execPath, args, { env: { ...env, ...extra }, cwd: directory });
    return {
      name,
      url,
      env,
      pool,
      redis,
      sql: async (text, values) => (await pool.query(text, values)).rows,
      outdeck: (...args) => run([CLI, ...args]),
      /** Starts a process that lives as long as this database is in use. */
      start(args, extra = {}) {
        const child = run(args, extra);
        children.push({ child, ended: child.catch((error) => error.signal || console.error(error.message)) });
        return child;
      },
      async close() {
        for (const { child } of children) child.kill('SIGKILL');
        await Promise.all([pool.end(), ...children.map(({ ended }) => ended)]);
      },
    };
  }

  return {
    create,
    postgres,
    redis,
    redisServer: server,
    /** Runs `work` on a fresh copy of the database that `prepare` makes, which is made once for each name. */
    async on({ name, prepare }, work) {
      if (!templates.has(name)) {
        await redis.flushall();
        const template = await create('template0');
        await prepare(template);
        await template.sql('VACUUM ANALYZE');
        await template.close();
        templates.set(name, template.name);
      }
      const db = await create(templates.get(name));
      await redis.flushall();
      try {
        return await work(db);
      } finally {
        await db.close();
        await until(async () => !(await admin.query('SELECT FROM pg_replication_slots WHERE active')).rowCount);
        await admin.query(`DROP DATABASE ${db.name} WITH (FORCE)`);
      }
    },
    async stop() {
      redis.disconnect();
      await admin.end();
      await Promise.all([postgres.stop('SIGQUIT'), server.stop('SIGKILL')]);
      await rm(directory, { recursive: true, force: true });
    },
  };
}
