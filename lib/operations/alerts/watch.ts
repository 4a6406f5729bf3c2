import { setTimeout as sleep } from 'node:timers/promises';
import pTimeout from 'p-timeout';
import type { Logger } from 'pino';
import { backoffMs } from '@/lib/domain/backoff';
import { describeError } from '@/lib/domain/errors';
import { claimNotice, noticeDelivered, noticeFailed } from '@/lib/store/health/alerts';
import type { Fleet } from '../outbox';
import { type Channel, SEND_TIMEOUT_MS } from './channels';
import type { AlertPolicy } from './evaluate';
import { Sentry } from './sentry';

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

const EVALUATE_MS = 4_500;
const DELIVER_MS = 2_000;
/** A connection that drops in silence would otherwise stop a loop until TCP notices. */
const GIVE_UP_MS = 120_000;

async function repeat(pass: () => Promise<void>, everyMs: number, log: Logger, signal: AbortSignal): Promise<void> {
  let lastFailure: string | undefined;
  while (!signal.aborted) {
    try {
      await pTimeout(pass(), { milliseconds: GIVE_UP_MS, message: 'The home database has gone silent.' });
      lastFailure = undefined;
    } catch (error) {
      if (describeError(error) !== lastFailure) log.warn({ err: error }, 'alerts are interrupted');
      lastFailure = describeError(error);
    }
    await sleep(everyMs, undefined, { signal }).catch(() => {});
  }
}

/** Raises and delivers alerts until the signal aborts. Each outbox and each channel goes at its own pace. */
export async function watchFleet(fleet: Fleet, policy: AlertPolicy, signal: AbortSignal): Promise<void> {
  const watching = fleet.outboxes.map(async (outbox) => {
    const sentry = new Sentry(fleet, outbox, policy);
    await repeat(() => sentry.pass(), EVALUATE_MS, outbox.log, signal);
    // If Postgres is away, the lease lapses by itself.
    await sentry.standDown().catch(() => {});
  });
  const delivering = policy.channels.map((channel) =>
    repeat(() => deliverNotices(fleet, channel), DELIVER_MS, fleet.log, signal),
  );
  await Promise.all([...watching, ...delivering]);
}
