import { OutdeckError } from '@/lib/domain/errors';
import { HealthCache } from '@/lib/operations/health/sharing';
import type { Fleet, Outbox } from '@/lib/operations/outbox';
import { QueueServer } from '@/lib/queue/server';
import { Database } from '@/lib/store/database';
import { readConfigFile } from './config-file';
import { createLogger } from './logger';
import { checkSettingNames } from './settings/names';
import { fleetSettings, outboxSettings } from './settings/outbox';
import { type Environment, readSettings } from './settings/read';

/** Wires up the configured outboxes. Nothing connects until it is used. */
export function openFleet(environment: Environment): Fleet {
  const log = createLogger(environment);
  checkSettingNames(environment, log);
  const settings = readSettings(fleetSettings, environment);
  const configs = settings.OUTDECK_CONFIG
    ? readConfigFile(settings.OUTDECK_CONFIG, environment)
    : [{ name: 'default', ...readSettings(outboxSettings, environment) }];
  const outboxes = configs.map(
    (config): Outbox => ({
      name: config.name,
      environment: config.OUTDECK_ENVIRONMENT,
      maskedPaths: config.OUTDECK_MASK ?? [],
      wakeOn: config.OUTDECK_WAKE,
      // A config file lists real outboxes, which demo orders must never reach.
      demo: settings.OUTDECK_CONFIG ? undefined : settings.OUTDECK_DEMO_CONTROL,
      db: new Database(config.DATABASE_URL),
      redis: new QueueServer(config.REDIS_URL, config.OUTDECK_PREFIX),
      health: new HealthCache(),
      log: log.child({ outbox: config.name }),
    }),
  );
  const { OUTDECK_HOME_DATABASE_URL: homeUrl } = settings;
  const home = homeUrl ? new Database(homeUrl) : (outboxes[0] as Outbox).db;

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
