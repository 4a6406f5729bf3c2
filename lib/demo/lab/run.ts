import { raw } from 'sql-template-tag';
import type { ExperimentName, Frame } from '@/lib/domain/demo';
import { OutdeckError } from '@/lib/domain/errors';
import { openFleet } from '@/lib/runtime/fleet';
import { Database } from '@/lib/store/database';
import type { Launcher } from '../environment';
import { OUTBOX, prepareOutbox } from '../outbox';
import { openShop } from '../shop/database';
import { Bench } from './bench';
import { experiments } from './experiments';

const DATABASE = 'crash_lab';
const REDIS_DATABASE = 1;
const DEADLINE_MS = 90_000;
const STOCK = 10;

/** The demo's own servers. */
export interface Laboratory {
  postgresUrl: string;
  redisUrl: string;
  launcher: Launcher;
  signal: AbortSignal;
}

const occupied = new Set<string>();

async function onCleanBench(name: ExperimentName, lab: Laboratory): Promise<Frame[]> {
  const settings = {
    DATABASE_URL: new URL(DATABASE, lab.postgresUrl).href,
    REDIS_URL: `${lab.redisUrl}/${REDIS_DATABASE}`,
  };
  const fleet = openFleet(settings);
  const shop = openShop(settings.DATABASE_URL);
  try {
    await fleet.outbox(OUTBOX).redis.use((redis) => redis.flushdb());
    await prepareOutbox(fleet, shop);
    await shop.product.updateMany({ data: { stock: STOCK } });
    const signal = AbortSignal.any([lab.signal, AbortSignal.timeout(DEADLINE_MS)]);
    const bench = new Bench({ fleet, shop, settings, signal, launcher: lab.launcher });
    await experiments[name](bench);
    return bench.frames;
  } finally {
    await Promise.all([fleet.close(), shop.$disconnect()]);
  }
}

/** Runs an experiment in a database and a Redis database of its own, out of the reach of the demo's worker. */
export async function runExperiment(name: ExperimentName, lab: Laboratory): Promise<Frame[]> {
  if (occupied.has(lab.postgresUrl))
    throw new OutdeckError('CONFLICT', 'Another experiment is running. Try again in a few seconds.');
  occupied.add(lab.postgresUrl);
  const server = new Database(lab.postgresUrl);
  try {
    await server.query(raw(`DROP DATABASE IF EXISTS ${DATABASE} WITH (FORCE)`));
    await server.query(raw(`CREATE DATABASE ${DATABASE}`));
    return await onCleanBench(name, lab);
  } finally {
    occupied.delete(lab.postgresUrl);
    await server.close();
  }
}
