import type { Fleet } from '@/lib/operations/outbox';
import { alertSettings } from './settings/monitoring';
import { readSettings } from './settings/read';
import { addressSettings, consoleUrl } from './settings/web';

/**
 * Throws at once on a bad setting. The promise ends when the signal aborts, or at once where no channel is set.
 * Workers and the web process both run this, so that alerts outlive every worker.
 */
export function runAlerts(fleet: Fleet, signal: AbortSignal): Promise<void> {
  const settings = readSettings(alertSettings, process.env);
  const {
    OUTDECK_ALERT_WEBHOOK_URL: webhook,
    OUTDECK_ALERT_WEBHOOK_SECRET: secret,
    OUTDECK_ALERT_SLACK_URL: slack,
  } = settings;
  if (!webhook && !slack) return Promise.resolve();
  const address = consoleUrl(readSettings(addressSettings, process.env));

  return Promise.all([import('@/lib/operations/alerts/channels'), import('@/lib/operations/alerts/watch')]).then(
    ([{ webhookChannel, slackChannel }, { watchFleet }]) => {
      const channels = [
        ...(webhook && secret ? [webhookChannel(webhook, secret)] : []),
        ...(slack ? [slackChannel(slack)] : []),
      ];
      return watchFleet(fleet, { channels, consoleUrl: address, severity: settings.OUTDECK_ALERT_SEVERITY }, signal);
    },
  );
}
