import type { Fleet } from '@/lib/operations/outbox';
import { readConfigFile } from './config-file';
import { createLogger } from './logger';
import { checkSettingNames } from './settings/names';
import { fleetSettings, outboxSettings } from './settings/outbox';
import { type Environment, readSettings } from './settings/read';
import { wireFleet } from './wiring';

/** The outboxes that the environment describes. Nothing connects until it is used. */
export function openFleet(environment: Environment): Fleet {
  const log = createLogger(environment);
  checkSettingNames(environment, log);
  const settings = readSettings(fleetSettings, environment);
  const homeUrl = settings.OUTDECK_HOME_DATABASE_URL;
  // A config file lists real outboxes, which demo orders must never reach.
  if (settings.OUTDECK_CONFIG) return wireFleet(readConfigFile(settings.OUTDECK_CONFIG, environment), log, { homeUrl });
  const config = { name: 'default', ...readSettings(outboxSettings, environment) };
  return wireFleet([config], log, { homeUrl, demo: settings.OUTDECK_DEMO_CONTROL });
}
