import type { AttachmentView } from '@/lib/domain/attach/views';
import type { Finding } from '@/lib/domain/findings';
import { formatDuration, plural } from '@/lib/domain/format';
import { outboxPath } from '@/lib/domain/links';
import { readOverdueSeconds } from '@/lib/store/clock';
import { readOutboxSettings } from '@/lib/store/settings';
import { readWalOutage } from '@/lib/store/wal/publication';
import type { Outbox } from '../../outbox';
import { outdeckCommand } from './wording';

function failing(outbox: string, { table, mode, problems }: AttachmentView): Finding {
  const text =
    mode === 'detaching'
      ? 'Detach it again to finish.'
      : 'Undo the change, attach the table again to map it anew, or detach it. Other traffic is not affected.';
  const words =
    mode === 'detaching' ? ['detach', table] : ['attach', table, ...(mode === 'observing' ? ['--observe'] : [])];
  return {
    code: 'attachment-failing',
    severity: mode === 'observing' ? 'warning' : 'critical',
    subject: table,
    message: `The attached table ${table} needs attention. ${problems[0]}`,
    evidence: problems,
    next: { text, link: outboxPath(outbox, 'attach'), command: outdeckCommand(outbox, ...words) },
  };
}

function behind(
  outbox: string,
  { table, mode, figures }: AttachmentView,
  limits: { observed: number; relayed: number },
): Finding[] {
  const observing = mode === 'observing';
  if (!figures?.lagSeconds || figures.lagSeconds <= (observing ? limits.observed : limits.relayed)) return [];
  return [
    {
      code: 'attachment-behind',
      severity: 'warning',
      subject: table,
      message: `Rows in ${table} are overdue: ${observing ? 'its own relay has not sent them' : 'no worker has taken them yet'}.`,
      evidence: [
        ...(figures.pending ? [`${plural(figures.pending, 'row')} unsent`] : []),
        `The oldest has waited ${formatDuration(figures.lagSeconds * 1000)}`,
      ],
      next: {
        text: observing
          ? 'Check the old relay, or cut over.'
          : 'Start a worker if none runs. A backlog then clears by itself.',
        link: outboxPath(outbox, 'attach'),
        command: outdeckCommand(outbox, 'attachments'),
      },
    },
  ];
}

function walDown(outbox: string, problem: string): Finding {
  return {
    code: 'wal-unavailable',
    severity: 'warning',
    subject: null,
    message: 'The worker cannot wake from the WAL, so it polls instead. No event is lost.',
    evidence: [problem],
    next: {
      text: 'Fix the cause, and the worker reconnects by itself. Or unset OUTDECK_WAKE.',
      link: outboxPath(outbox, 'workers'),
      command: null,
    },
  };
}

export async function attachmentFindings({ db, name }: Outbox, views: AttachmentView[]): Promise<Finding[]> {
  const outage = await readWalOutage(db);
  const findings = outage ? [walDown(name, outage)] : [];
  if (views.length === 0) return findings;
  const limits = { observed: (await readOutboxSettings(db)).overdueSeconds, relayed: await readOverdueSeconds(db) };
  return findings.concat(
    views.flatMap((view) => (view.problems.length > 0 ? [failing(name, view)] : behind(name, view, limits))),
  );
}
