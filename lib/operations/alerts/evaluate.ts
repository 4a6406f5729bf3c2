import type { Notice } from '@/lib/domain/alerts';
import { type Finding, type FindingCode, severities } from '@/lib/domain/findings';
import type { Database } from '@/lib/store/database';
import {
  type AlertRow,
  addNotice,
  forgetAlert,
  keepAlert,
  markAnnounced,
  sightFindings,
} from '@/lib/store/health/alerts';
import type { Checkup } from '../health/status';
import type { Outbox } from '../outbox';
import type { Channel } from './channels';

export interface AlertPolicy {
  channels: Channel[];
  consoleUrl: string;
  /** The mildest that is announced. */
  severity: Finding['severity'];
}

const CLEAR_SECONDS = 8;
const OUTAGES: FindingCode[] = [
  'redis-down',
  'redis-read-only',
  'redis-full',
  'redis-moved',
  'no-worker',
  'worker-stalled',
];
/** These cannot be seen during an outage, which does not mean that they are mended. */
const HIDDEN_BY_OUTAGE: FindingCode[] = [
  'queue-refusing',
  'falling-behind',
  'messages-overdue',
  'no-consumer',
  'queue-throttled',
  'loop-failing',
  'long-transaction',
  'redis-evicting',
  'finished-jobs-piling-up',
  'redis-not-persistent',
];

/** How long a finding must last before it is announced, so that a restart or a short query wakes nobody. */
export function patienceSeconds({ code, severity }: Finding): number {
  if (code === 'long-transaction') return 300;
  return severity === 'critical' ? 8 : 15;
}

export function noticeOf(
  type: Notice['type'],
  outbox: Outbox,
  { id, finding, firstSeenAt }: Pick<AlertRow, 'id' | 'finding' | 'firstSeenAt'>,
  { consoleUrl }: AlertPolicy,
): Notice {
  return {
    type,
    alertId: id,
    outbox: outbox.name,
    environment: outbox.environment ?? null,
    finding,
    url: consoleUrl + finding.next.link,
    openedAt: firstSeenAt.toISOString(),
    timestamp: new Date().toISOString(),
  };
}

/** Compares a status with the open alerts. Each change and its notices commit together, so each is announced once. */
export function evaluateAlerts(
  home: Database,
  outbox: Outbox,
  { status, findings }: Checkup,
  policy: AlertPolicy,
): Promise<void> {
  const channels = policy.channels.map(({ name }) => name);
  const isWanted = ({ severity }: Finding): boolean =>
    severities.indexOf(severity) <= severities.indexOf(policy.severity);
  const inOutage = findings.some(({ code }) => OUTAGES.includes(code));
  const isHidden = ({ code }: Finding): boolean => !status.readable || (inOutage && HIDDEN_BY_OUTAGE.includes(code));

  return home.transaction(async (tx) => {
    for (const alert of await sightFindings(tx, outbox.name, findings.filter(isWanted))) {
      const { id, finding, announced, hasWorsened, seenForSeconds, unseenForSeconds } = alert;
      if (unseenForSeconds === 0) {
        if (announced ? !hasWorsened : seenForSeconds < patienceSeconds(finding)) continue;
        await markAnnounced(tx, id);
        await addNotice(tx, channels, noticeOf('finding.opened', outbox, alert, policy));
      } else if (!announced) {
        await forgetAlert(tx, id);
      } else if (isHidden(finding)) {
        await keepAlert(tx, id);
      } else if (unseenForSeconds >= CLEAR_SECONDS) {
        await forgetAlert(tx, id);
        await addNotice(tx, channels, noticeOf('finding.resolved', outbox, alert, policy));
      }
    }
  });
}
