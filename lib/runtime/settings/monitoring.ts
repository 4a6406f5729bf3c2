import { z } from 'zod';
import { severities } from '@/lib/domain/findings';
import type { AlertPolicy } from '@/lib/operations/alerts/evaluate';
import { type Environment, readSettings } from './read';
import { addressSettings, consoleUrl } from './web';

const receiverUrl = z
  .url({ protocol: /^https?$/, error: 'must be a URL that starts with https:// or http://', abort: true })
  .refine((url) => !new URL(url).username && !new URL(url).password, 'cannot hold a user name or password');

export const alertSettings = z
  .object({
    OUTDECK_ALERT_WEBHOOK_URL: receiverUrl
      .optional()
      .describe('Where to post a signed notice when a finding opens or resolves.'),
    OUTDECK_ALERT_WEBHOOK_SECRET: z
      .string()
      .min(16)
      .refine(
        (secret) => !secret.startsWith('whsec_') || z.base64().safeParse(secret.slice(6)).success,
        'whsec_ must be followed by base64',
      )
      .optional()
      .describe(
        'The secret that signs the webhook, of 16 characters or more. Make one with: echo whsec_$(openssl rand -base64 32)',
      ),
    OUTDECK_ALERT_SLACK_URL: receiverUrl.optional().describe('A Slack incoming webhook that gets the same alerts.'),
    OUTDECK_ALERT_SEVERITY: z
      .string()
      .toLowerCase()
      .pipe(z.enum(severities))
      .default('warning')
      .describe('The mildest finding that is announced: warning or critical.'),
  })
  .refine((settings) => !settings.OUTDECK_ALERT_WEBHOOK_URL || settings.OUTDECK_ALERT_WEBHOOK_SECRET, {
    path: ['OUTDECK_ALERT_WEBHOOK_SECRET'],
  });

export const probeSettings = z.object({
  OUTDECK_WORKER_PORT: z.coerce
    .number()
    .int()
    .min(1)
    .max(65_535)
    .optional()
    .describe('A port on which the worker serves /healthz, /readyz and /metrics. By default it opens none.'),
  OUTDECK_WORKER_HOST: z
    .string()
    .default('127.0.0.1')
    .describe('The address of that port. It asks for no token, so use 0.0.0.0 only on a private network.'),
});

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
