import type { z } from 'zod';
import { logSettings } from './log';
import { alertSettings, probeSettings } from './monitoring';
import { fleetSettings, outboxSettings } from './outbox';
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
