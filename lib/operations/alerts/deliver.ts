import { backoffMs } from '@/lib/domain/backoff';
import { describeError } from '@/lib/domain/errors';
import { claimNotice, noticeDelivered, noticeFailed } from '@/lib/store/health/alerts';
import type { Fleet } from '../outbox';
import { type Channel, SEND_TIMEOUT_MS } from './channels';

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
