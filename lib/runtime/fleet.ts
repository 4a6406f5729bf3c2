import { OutdeckError } from '@/lib/domain/errors';
import type { Fleet, Outbox } from '@/lib/operations/outbox';
import { QueueServer } from '@/lib/queue/server';
import { Database } from '@/lib/store/database';
import { createLogger } from './logger';
import { outboxSettings } from './settings/outbox';
import { type Environment, readSettings } from './settings/read';

/** Wires up the configured outboxes. Nothing connects until it is used. */
export function openFleet(environment: Environment): Fleet {
  const log = createLogger(environment);
  const settings = readSettings(outboxSettings, environment);
  const first: Outbox = {
    name: 'default',
    environment: settings.OUTDECK_ENVIRONMENT,
    maskedPaths: settings.OUTDECK_MASK?.split(',').map((path) => path.trim()) ?? [],
    wakeOn: settings.OUTDECK_WAKE,
    db: new Database(settings.DATABASE_URL),
    redis: new QueueServer(settings.REDIS_URL, settings.OUTDECK_PREFIX),
    log: log.child({ outbox: 'default' }),
  };
  const outboxes = [first];
  const home = settings.OUTDECK_HOME_DATABASE_URL ? new Database(settings.OUTDECK_HOME_DATABASE_URL) : first.db;

  return {
    outboxes,
    home,
    log,
    outbox(name) {
      const outbox = outboxes.find((candidate) => candidate.name === name);
      if (outbox) return outbox;
      const known = outboxes.map((candidate) => candidate.name).join(', ');
      throw new OutdeckError('NOT_FOUND', `There is no outbox named "${name}". The outboxes are: ${known}.`);
    },
    async close() {
      for (const { redis } of outboxes) redis.close();
      await Promise.all([...new Set([home, ...outboxes.map(({ db }) => db)])].map((db) => db.close()));
    },
  };
}
