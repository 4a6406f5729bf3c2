import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { Redis } from 'ioredis';
import pg from 'pg';
import { startPostgres } from '@/lib/demo/services/postgres';
import { startRedis } from '@/lib/demo/services/redis';
import { scratchDirectory } from '../support/scratch';

const TABLE = `CREATE TABLE "Outbox" (id serial PRIMARY KEY, topic text, message jsonb, "sentAt" timestamp(3));
  CREATE INDEX ON "Outbox" (id) WHERE "sentAt" IS NULL`;
const INSERT = `INSERT INTO "Outbox" (topic, message) VALUES ('latency', '{}')`;
/** Long enough for the worker to return to its idle pace. */
const SETTLE_MS = 12_000;

const quantile = (sorted, share) => Number(sorted[Math.ceil(sorted.length * share) - 1].toFixed(1));

async function statementsRun(db) {
  const { rows } = await db.query(`SELECT sum(calls)::int AS calls FROM pg_stat_statements`);
  return rows[0].calls;
}

/** From the return of each commit until its job can be popped from the queue's wait list. */
async function latencies(db, redis, events) {
  const times = [];
  for (let event = 0; event < events; event++) {
    // Uneven gaps, so that commits fall anywhere between two polls.
    await sleep(20 + ((event * 37) % 100));
    const arrival = redis.brpop('bull:latency:wait', 0);
    await db.query(INSERT);
    const committed = performance.now();
    await arrival;
    times.push(performance.now() - committed);
  }
  return times.sort((a, b) => a - b);
}

/**
 * Runs a worker on an attached table of a private Postgres, once polling and once waking from the WAL.
 * `cli` is the built command line. Idle statements are all of the worker's, as pg_stat_statements counts them.
 */
export async function benchAttachedLatency({ cli = 'dist/outdeck.js', events = 300, idleSeconds = 20 } = {}) {
  const directory = scratchDirectory('bench');
  const settings = { wal_level: 'logical', shared_preload_libraries: 'pg_stat_statements' };
  const postgres = await startPostgres({ directory: join(directory, 'postgres'), settings });
  const server = await startRedis({ directory, settings: { save: '' } });
  const [db, redis] = [new pg.Pool({ connectionString: postgres.url }), new Redis(server.url)];
  const outdeck = (args, wake = 'notify') =>
    execa(process.execPath, [cli, ...args], {
      env: { DATABASE_URL: postgres.url, REDIS_URL: server.url, OUTDECK_WAKE: wake },
    });
  try {
    await db.query(`CREATE EXTENSION pg_stat_statements; ${TABLE}`);
    await outdeck(['migrate']);
    await outdeck(['attach', 'Outbox', '--yes']);
    const results = [];
    for (const [mode, wake] of [
      ['polling', 'notify'],
      ['wal', 'wal'],
    ]) {
      const worker = outdeck(['worker'], wake);
      const ended = worker.then(() => Promise.reject(new Error('The worker ended.')));
      const measure = async () => {
        await latencies(db, redis, 20);
        await sleep(SETTLE_MS);
        const before = await statementsRun(db);
        await sleep(idleSeconds * 1000);
        const idleStatementsPerSecond = Number((((await statementsRun(db)) - before - 1) / idleSeconds).toFixed(1));
        const times = await latencies(db, redis, events);
        return { mode, p50Ms: quantile(times, 0.5), p99Ms: quantile(times, 0.99), idleStatementsPerSecond };
      };
      results.push(await Promise.race([measure(), ended]).finally(() => worker.kill()));
      await ended.catch(() => {});
    }
    return results;
  } finally {
    redis.disconnect();
    await db.end();
    await Promise.all([postgres.stop(), server.stop()]);
    await rm(directory, { recursive: true, force: true });
  }
}
