import { randomUUID } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { expect } from '@playwright/test';
import { Queue, Worker } from 'bullmq';
import getPort from 'get-port';
import pg from 'pg';
import { startRedis } from '@/lib/demo/services/redis';
import { scratchDirectory } from '../../support/scratch';
import { administer, runOutdeck } from './programs';

/** The settings of a new, migrated database and a Redis of its own. */
async function provision(defer) {
  const name = `t${randomUUID().replaceAll('-', '')}`;
  const DATABASE_URL = await administer(`CREATE DATABASE ${name} TEMPLATE migrated STRATEGY FILE_COPY`, name);
  const directory = scratchDirectory('redis');
  const redisServer = await startRedis({ directory });
  defer(async () => {
    await redisServer.stop('SIGKILL');
    await rm(directory, { recursive: true, force: true });
  });
  return { redisServer, env: { DATABASE_URL, REDIS_URL: redisServer.url } };
}

/** An outbox and the real `outdeck web` in front of it. No worker runs until the test starts one. */
export async function openDeck(settings, defer) {
  const { redisServer, env: servers } = await provision(defer);
  const port = await getPort({ host: '127.0.0.1' });
  const url = `http://127.0.0.1:${port}`;
  const env = { ...servers, HOST: '127.0.0.1', PORT: String(port), OUTDECK_SECRET: randomUUID(), ...settings };
  const connection = { url: redisServer.url };
  const pool = new pg.Pool({ connectionString: env.DATABASE_URL }).on('error', () => {});
  defer(() => pool.end());

  /** Starts a command that runs until signalled, and gives a function that stops it. */
  function start(command, extra = {}) {
    const child = runOutdeck([command], { ...env, ...extra }, { reject: false });
    const stop = async (signal = 'SIGTERM') => {
      child.kill(signal);
      await child;
    };
    defer(() => stop('SIGKILL'));
    return Object.assign(stop, { ended: child.then(({ stderr }) => stderr) });
  }

  const sql = async (text, values = []) => (await pool.query(text, values)).rows;
  const deck = {
    url,
    env,
    redisServer,
    sql,
    /** Runs a command with --json and gives its result. */
    json: async (...args) => JSON.parse((await runOutdeck([...args, '--json'], env)).stdout),
    /** Gives a function that stops the worker. */
    startWorker: () => start('worker'),
    /** Commits one event. A string payload is taken as JSON text. */
    enqueue: (topic, payload = {}, key = null) =>
      sql('SELECT outdeck.enqueue($1, $2::text, $3)', [
        topic,
        typeof payload === 'string' ? payload : JSON.stringify(payload),
        key,
      ]),
    /** Commits the events {"orderId": 1}, {"orderId": 2}…, keyed by their order id. */
    enqueueOrders: (topic, count) =>
      sql(`SELECT count(outdeck.enqueue($1, '{"orderId":' || n || '}', n::text)) FROM generate_series(1, $2) n`, [
        topic,
        count,
      ]),
    /** The waiting jobs of a queue, oldest first. */
    async jobs(name) {
      const queue = new Queue(name, { connection, skipMetasUpdate: true });
      return queue.getJobs(['waiting'], 0, -1, true).finally(() => queue.close());
    },
    /** Starts a real BullMQ worker. */
    consume(name, processor) {
      const worker = new Worker(name, processor, { connection }).on('error', () => {});
      defer(() => worker.close(true));
      return worker;
    },
    /** Adds `role@example.com`, and gives the link that signs them in once. */
    signInLink: async (role) => (await deck.json('user', 'create', `${role}@example.com`, '--role', role)).link,
  };

  const web = start('web');
  const answers = () =>
    fetch(`${url}/healthz`).then(
      ({ ok }) => ok,
      () => false,
    );
  const listening = expect.poll(answers, { intervals: [100], timeout: 90_000 }).toBe(true);
  const lastWords = await Promise.race([listening, web.ended]);
  if (lastWords !== undefined) throw new Error(`outdeck web ended: ${lastWords}`);
  return deck;
}
