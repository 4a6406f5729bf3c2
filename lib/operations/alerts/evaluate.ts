import { type Finding, findingKinds, type Notice, severities } from '@/lib/domain/findings';
import type { Database } from '@/lib/store/database';
import {
  type AlertChanges,
  type AlertRow,
  lockAlerts,
  recordOpenFindings,
  saveAlertChanges,
} from '@/lib/store/health/alerts';
import type { Checkup } from '../health/status';
import type { Outbox } from '../outbox';
import type { Channel } from './channels';
import { mergeAlike } from './merge';

export interface AlertPolicy {
  channels: Channel[];
  consoleUrl: string;
  /** The mildest severity that is announced. */
  severity: Finding['severity'];
}

/** An alert resolves once its finding has been absent for this long. */
const CLEAR_SECONDS = 8;

/** How long a finding must last before it is announced, so that a restart or a short query wakes nobody. */
export function alertAfterSeconds({ code, severity }: Finding): number {
  return findingKinds[code].alertAfterSeconds ?? (severity === 'critical' ? 8 : 15);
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
  const inOutage = findings.some(({ code }) => findingKinds[code].isOutage);
  const isHidden = ({ code }: Finding): boolean =>
    !status.readable || (inOutage && findingKinds[code].hiddenByOutage === true);

  return home.transaction(async (tx) => {
    const changes: AlertChanges = { announced: [], hidden: [], closed: [], notices: [] };
    const before = await lockAlerts(tx, outbox.name);
    const warnings = new Set(before.filter(({ finding }) => finding.severity === 'warning').map(({ id }) => id));
    await recordOpenFindings(tx, outbox.name, mergeAlike(outbox.name, findings.filter(isWanted), before));
    for (const alert of await lockAlerts(tx, outbox.name)) {
      const { id, finding, announced, seenForSeconds, unseenForSeconds } = alert;
      const hasWorsened = warnings.has(id) && finding.severity === 'critical';
      if (unseenForSeconds === 0) {
        if (announced ? !hasWorsened : seenForSeconds < alertAfterSeconds(finding)) continue;
        changes.announced.push(id);
        changes.notices.push(noticeOf('finding.opened', outbox, alert, policy));
      } else if (!announced) {
        changes.closed.push(id);
      } else if (isHidden(finding)) {
        changes.hidden.push(id);
      } else if (unseenForSeconds >= CLEAR_SECONDS) {
        changes.closed.push(id);
        changes.notices.push(noticeOf('finding.resolved', outbox, alert, policy));
      }
    }
    await saveAlertChanges(tx, changes, channels);
  });
}
