import { randomUUID } from 'node:crypto';
import pTimeout from 'p-timeout';
import { describeError, isOutdeckError, OutdeckError } from '@/lib/domain/errors';
import type { Finding, Notice } from '@/lib/domain/findings';
import { refusesWrites } from '@/lib/store/database';
import { adoptAlert } from '@/lib/store/health/alerts';
import { releaseLeases, takeLease } from '@/lib/store/health/workers';
import { unreadable } from '../health/diagnose/postgres';
import { checkUp } from '../health/status';
import type { Fleet, Outbox } from '../outbox';
import { type AlertPolicy, alertAfterSeconds, evaluateAlerts, noticeOf } from './evaluate';

const LEASE_MS = 12_000;
const HOME_DEADLINE_MS = 8_000;

function homeFinding(outbox: string, address: string, error: unknown): Finding | undefined {
  if (isOutdeckError(error, 'POSTGRES_UNAVAILABLE')) return unreadable(outbox, error);
  if (!refusesWrites(error)) return undefined;
  const down = unreadable(
    outbox,
    new OutdeckError('POSTGRES_UNAVAILABLE', `Postgres at ${address}: ${describeError(error)}`),
  );
  const text = 'Free its disk, or point DATABASE_URL at the primary. Workers then go on by themselves.';
  return { ...down, message: 'Postgres refuses writes, so nothing can be sent.', next: { ...down.next, text } };
}

/** Watches one outbox. Every worker and web process has one, and the holder of a lease does the work. */
export class AlertWatcher {
  private readonly holder = randomUUID();
  private holdsLease = false;
  /** An alert about the home database itself, which cannot be stored until it is back. */
  private homeDown?: { notice: Notice; sentTo: Set<string> };

  constructor(
    private readonly fleet: Fleet,
    private readonly outbox: Outbox,
    private readonly policy: AlertPolicy,
  ) {}

  async pass(): Promise<void> {
    const { home } = this.fleet;
    try {
      const message = new OutdeckError('POSTGRES_UNAVAILABLE', `Postgres at ${home.address} does not answer.`);
      const lease = takeLease(home, `alerts:${this.outbox.name}`, this.holder, LEASE_MS);
      this.holdsLease = await pTimeout(lease, { milliseconds: HOME_DEADLINE_MS, message });
    } catch (error) {
      // With several outboxes, only one watcher reports that their common home is down.
      const reportsHome = this.outbox === (this.fleet.outboxes.find(({ db }) => db === home) ?? this.fleet.outboxes[0]);
      const finding = this.holdsLease && reportsHome && homeFinding(this.outbox.name, home.address, error);
      if (finding) await this.announceHomeDown(finding);
      throw error;
    }
    if (this.homeDown?.sentTo.size) await adoptAlert(home, this.homeDown.notice);
    this.homeDown = undefined;
    if (this.holdsLease) await evaluateAlerts(home, this.outbox, await checkUp(this.outbox), this.policy);
  }

  async releaseLease(): Promise<void> {
    if (this.holdsLease) await releaseLeases(this.fleet.home, this.holder);
  }

  /** Only the last holder of the lease gets here, so this alert is also sent only once. */
  private async announceHomeDown(finding: Finding): Promise<void> {
    const alert = { id: randomUUID(), finding, firstSeenAt: new Date() };
    this.homeDown ??= { notice: noticeOf('finding.opened', this.outbox, alert, this.policy), sentTo: new Set() };
    const { notice, sentTo } = this.homeDown;
    if (Date.now() - Date.parse(notice.openedAt) < alertAfterSeconds(notice.finding) * 1000) return;
    for (const channel of this.policy.channels.filter(({ name }) => !sentTo.has(name))) {
      await channel.send(notice).then(
        () => sentTo.add(channel.name),
        (failure: unknown) =>
          this.fleet.log.warn({ channel: channel.name, reason: describeError(failure) }, 'alert not delivered'),
      );
    }
  }
}
