import type { AlertPolicy } from '@/lib/operations/alerts/evaluate';
import { alertSettings } from './settings/monitoring';
import { type Environment, readSettings } from './settings/read';
import { addressSettings, consoleUrl } from './settings/web';

/** Gives undefined where no channel is set, and throws on a bad setting. */
export async function readAlertPolicy(environment: Environment): Promise<AlertPolicy | undefined> {
  const {
    OUTDECK_ALERT_WEBHOOK_URL: webhook,
    OUTDECK_ALERT_WEBHOOK_SECRET: secret,
    OUTDECK_ALERT_SLACK_URL: slack,
    OUTDECK_ALERT_SEVERITY: severity,
  } = readSettings(alertSettings, environment);
  if (!webhook && !slack) return undefined;
  const { webhookChannel, slackChannel } = await import('@/lib/operations/alerts/channels');
  return {
    channels: [
      ...(webhook && secret ? [webhookChannel(webhook, secret)] : []),
      ...(slack ? [slackChannel(slack)] : []),
    ],
    consoleUrl: consoleUrl(readSettings(addressSettings, environment)),
    severity,
  };
}
