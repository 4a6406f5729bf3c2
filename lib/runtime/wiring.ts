import { OutdeckError } from '@/lib/domain/errors';
import type { Log } from '@/lib/domain/log';
import { HealthCache } from '@/lib/operations/health/sharing';
import type { Fleet, Outbox } from '@/lib/operations/outbox';
import { QueueServer } from '@/lib/queue/server';
import { Database } from '@/lib/store/database';
import type { OutboxConfig } from './config-file';

/** Makes a fleet of checked settings, whether they came from the environment or from an application's options. */
export function wireFleet(
  configs: OutboxConfig[],
  log: Log,
  { homeUrl, demo }: { homeUrl?: string; demo?: string } = {},
): Fleet {
  const databases = configs.map((config) => new Database(config.DATABASE_URL));
  const home = homeUrl ? new Database(homeUrl) : (databases[0] as Database);
  const outboxes = configs.map(
    (config, nth): Outbox => ({
      name: config.name,
      environment: config.OUTDECK_ENVIRONMENT,
      maskedPaths: config.OUTDECK_MASK ?? [],
      wakeOn: config.OUTDECK_WAKE,
      demo,
      db: databases[nth] as Database,
      home,
      redis: new QueueServer(config.REDIS_URL, config.OUTDECK_PREFIX),
      health: new HealthCache(),
      log: log.child({ outbox: config.name }),
    }),
  );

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
