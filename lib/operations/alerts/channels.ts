import { Webhook } from 'standardwebhooks';
import { backoffMs } from '@/lib/domain/backoff';
import { describeError } from '@/lib/domain/errors';
import type { Notice } from '@/lib/domain/findings';
import { claimNotice, noticeDelivered, noticeFailed } from '@/lib/store/health/alerts';
import type { Fleet } from '../outbox';

export interface Channel {
  name: string;
  /** Throws unless the receiver accepted it. The error never quotes the URL, which is a secret. */
  send(notice: Notice): Promise<void>;
}

const SEND_TIMEOUT_MS = 10_000;

async function post(url: string, body: string, headers: Record<string, string> = {}): Promise<void> {
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'content-type': 'application/json', ...headers },
    body,
    redirect: 'manual',
    signal: AbortSignal.timeout(SEND_TIMEOUT_MS),
  }).catch((error: Error) => {
    throw new Error(`the receiver cannot be reached: ${describeError(error.cause ?? error)}`);
  });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`the receiver answered with status ${response.status}`);
}

/** Signs by the Standard Webhooks scheme. A notice keeps its `webhook-id` when it is sent again. */
export function webhookChannel(url: string, secret: string): Channel {
  const signer = new Webhook(secret.startsWith('whsec_') ? secret : Buffer.from(secret).toString('base64'));
  return {
    name: 'webhook',
    send(notice) {
      const id = `${notice.alertId}-${notice.type === 'finding.opened' ? notice.finding.severity : 'resolved'}`;
      const body = JSON.stringify(notice);
      const now = new Date();
      return post(url, body, {
        'webhook-id': id,
        'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
        'webhook-signature': signer.sign(id, now, body),
      });
    },
  };
}

/** Queue names and pause reasons must not become mentions or links. */
function slackText(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}

export function slackChannel(url: string): Channel {
  return {
    name: 'slack',
    send({ type, outbox, environment, finding, url: link }) {
      const where = environment ? `${outbox} (${environment})` : outbox;
      const lines =
        type === 'finding.resolved'
          ? [`Resolved in ${where}: ${finding.message}`]
          : [
              `${finding.severity === 'critical' ? 'Critical' : 'Warning'} in ${where}: ${finding.message}`,
              ...finding.evidence.map((line) => `• ${line}`),
              `Next: ${finding.next.text}`,
            ];
      return post(
        url,
        JSON.stringify({ text: `${slackText(lines.join('\n'))}\n<${slackText(link)}|Open in Outdeck>` }),
      );
    },
  };
}

const RETRY = { firstMs: 2_000, maxMs: 300_000 };

/** Sends a channel's due notices until none is left or one fails, which is then put off. */
export async function deliverNotices({ home, log }: Fleet, channel: Channel): Promise<void> {
  for (;;) {
    const claimed = await claimNotice(home, channel.name, 2 * SEND_TIMEOUT_MS);
    if (!claimed) return;
    try {
      await channel.send(claimed.notice);
    } catch (error) {
      log.warn(
        { channel: channel.name, attempts: claimed.attempts, reason: describeError(error) },
        'alert not delivered',
      );
      return noticeFailed(home, claimed.id, describeError(error), backoffMs(claimed.attempts, RETRY));
    }
    await noticeDelivered(home, claimed.id);
  }
}
