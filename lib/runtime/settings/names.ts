import type { z } from 'zod';
import { OutdeckError } from '@/lib/domain/errors';
import { likelyMeant } from '@/lib/domain/input-problems';
import type { Log } from '@/lib/domain/log';
import { logSettings } from '../logger';
import { alertSettings, probeSettings } from './monitoring';
import { fleetSettings, outboxSettings } from './outbox';
import { type Environment, isServiceLink, settingValue } from './read';
import { webSettings } from './web';

/** Every setting, by the heading it has in docs/settings.md. */
export const settingGroups: Readonly<Record<string, z.ZodObject>> = {
  'The outbox': outboxSettings,
  'Several outboxes and the home database': fleetSettings,
  'The console and the API': webSettings,
  Alerts: alertSettings,
  "The worker's port": probeSettings,
  Logging: logSettings,
};

const PREFIX = 'OUTDECK_';
const names = Object.values(settingGroups).flatMap((group) => Object.keys(group.shape));
const endings = names.filter((name) => name.startsWith(PREFIX)).map((name) => name.slice(PREFIX.length));

/** A mistyped name stops the start: ignoring OUTDECK_MASKS, for one, would show what was meant to be hidden. */
export function checkSettingNames(environment: Environment, log: Log): void {
  for (const name of Object.keys(environment)) {
    const value = settingValue(environment, name);
    if (!name.toUpperCase().startsWith(PREFIX) || !value || names.includes(name) || isServiceLink(name, value))
      continue;
    const ending = name.slice(PREFIX.length);
    const meant = likelyMeant(ending, endings);
    if (meant) throw new OutdeckError('BAD_SETTING', `${name} is not a setting. Did you mean ${PREFIX}${meant}?`);
    log.warn(`${name} is not a setting of Outdeck.${names.includes(ending) ? ` Did you mean ${ending}?` : ''}`);
  }
}
