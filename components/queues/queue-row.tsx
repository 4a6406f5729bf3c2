'use client';

import { useMutation } from '@tanstack/react-query';
import { Ellipsis, Gauge, Pause, Play } from 'lucide-react';
import Link from 'next/link';
import { type ReactNode, useState } from 'react';
import { api } from '@/components/api/client';
import { useCan, useOutbox } from '@/components/shell/session';
import { Badge } from '@/components/ui/badge';
import { Button } from '@/components/ui/button';
import { Menu, MenuItem } from '@/components/ui/menu';
import { Td, Tr } from '@/components/ui/table';
import { Time } from '@/components/ui/time';
import { formatCompact, formatCount, formatDuration, plural } from '@/lib/domain/format';
import { countOf, type QueueHealth, queueState, waitsMostlyInLine } from '@/lib/domain/health';
import { queueNameProblem } from '@/lib/domain/jobs';
import { outboxPath, queuePath } from '@/lib/domain/links';
import { formatTerm } from '@/lib/domain/query/format';
import { CountCell, LagCell, OldestJobCell } from './cells';
import { announceResume, LimitDialog, PauseDialog, ResumeDialog } from './queue-dialogs';

const badges = {
  paused: <Badge tone="warning">Paused</Badge>,
  refusing: <Badge tone="danger">Refusing jobs</Badge>,
  throttled: <Badge tone="warning">At its limit</Badge>,
  'catching up': <Badge tone="accent">Catching up</Badge>,
  open: null,
};

export function QueueBadges({ queue }: { queue: QueueHealth }) {
  const { name, settings, jobs } = queue;
  return (
    <>
      {settings.ordered && <Badge>Ordered</Badge>}
      {settings.fair && <Badge>Fair</Badge>}
      {badges[queueState(queue)]}
      {queueNameProblem(name) && <Badge tone="danger">Invalid name</Badge>}
      {jobs?.paused && <Badge tone="warning">Paused in BullMQ</Badge>}
    </>
  );
}

function Note({ queue: { pause, failure, maxDepth } }: { queue: QueueHealth }) {
  const limit = maxDepth && `Limited to ${formatCount(maxDepth)} waiting`;
  const text = pause ? [pause.by, pause.reason].filter(Boolean).join(': ') : failure?.error || limit || '';
  // Only the text is cut short, so the end of a pause shows however long its reason is.
  return (
    <p className="flex max-w-sm flex-wrap gap-x-1 text-muted text-xs">
      <span className="line-clamp-2" title={text}>
        {text}
        {pause?.until && ' · '}
      </span>
      {pause?.until && (
        <span>
          resumes <Time value={pause.until} relative />
        </span>
      )}
    </p>
  );
}

export function Controls({ queue }: { queue: QueueHealth }) {
  const outbox = useOutbox();
  const { name, pause } = queue;
  const [dialog, setDialog] = useState<ReactNode>();
  const open = (Dialog: typeof PauseDialog): void =>
    setDialog(<Dialog queue={queue} onClose={() => setDialog(null)} />);
  const resume = useMutation(api.queues.resume.mutationOptions({ onSuccess: announceResume }));
  const verb = pause ? 'Resume' : 'Pause';
  const Icon = pause ? Play : Pause;
  const toggle = (): void => (pause ? resume.mutate({ outbox, queue: name, seen: pause }) : open(PauseDialog));
  return (
    <div className="flex justify-end gap-1">
      <Button
        size="sm"
        variant={pause ? 'secondary' : 'ghost'}
        className="max-md:hidden"
        aria-label={`${verb} ${name}`}
        busy={resume.isPending}
        onClick={toggle}
      >
        <Icon /> {verb}
      </Button>
      <Menu
        trigger={
          <Button size="icon" variant="ghost" aria-label={`More for ${name}`}>
            <Ellipsis />
          </Button>
        }
      >
        <MenuItem onClick={() => open(pause ? ResumeDialog : PauseDialog)}>
          <Icon /> {verb} delivery
        </MenuItem>
        <MenuItem onClick={() => open(LimitDialog)}>
          <Gauge /> Set back-pressure
        </MenuItem>
      </Menu>
      {dialog}
    </div>
  );
}

export function QueueRow({ queue, isLate }: { queue: QueueHealth; isLate: boolean }) {
  const outbox = useOutbox();
  const canOperate = useCan('operator');
  const { name, jobs } = queue;
  const list = (state: string): string =>
    outboxPath(outbox, 'messages', { q: `state:${state} ${formatTerm('queue', name)}` });
  const unattended = jobs?.consumers === 0 && jobs.waiting > 0;
  const isLateInLine = isLate && waitsMostlyInLine(queue);
  const isLateInRedis = isLate && !isLateInLine;
  return (
    <Tr>
      <Td className="wrap-anywhere py-1.5 md:min-w-44">
        <div className="flex flex-wrap items-center gap-x-2 gap-y-0.5">
          <Link href={queuePath(outbox, name)} className="font-medium font-mono text-xs hover:underline">
            {name}
          </Link>
          <QueueBadges queue={queue} />
        </div>
        <Note queue={queue} />
        {jobs && (
          <p className={`text-xs md:hidden ${unattended || isLate ? 'text-danger' : 'text-muted'}`}>
            {formatCompact(jobs.waiting + jobs.waitingChildren)} waiting
            {isLateInLine && `, more in line for ${formatDuration(queue.lineWaitSeconds * 1_000)}`}
            {isLateInRedis &&
              queue.consumerLagSeconds !== null &&
              ` for ${formatDuration(queue.consumerLagSeconds * 1_000)}`}
            {jobs.consumers !== null && ` · ${plural(jobs.consumers, 'consumer')}`}
          </p>
        )}
      </Td>
      <CountCell
        count={countOf(queue, 'pending')}
        trouble={isLateInLine}
        href={list('pending')}
        className="max-md:px-1.5"
      />
      <CountCell
        count={countOf(queue, 'stuck')}
        trouble={queue.stuck > 0}
        href={list('stuck')}
        className="max-md:px-1.5"
      />
      <CountCell count={queue.sent} href={list('sent')} className="max-xl:hidden" />
      <Td numeric muted={queue.outPerSecond === 0} className="max-xl:hidden">
        {formatCompact(queue.outPerSecond)}
        <span className="text-muted">/s</span>
      </Td>
      <LagCell figures={queue} className="max-md:px-1.5" />
      <CountCell count={jobs && jobs.waiting + jobs.waitingChildren} className="border-l max-md:hidden" />
      <CountCell count={jobs?.active} className="max-lg:hidden" />
      <CountCell count={jobs?.delayed} className="max-xl:hidden" />
      <CountCell count={jobs?.failed} className="max-lg:hidden" />
      <OldestJobCell finish={queue} isLate={isLateInRedis} className="max-md:hidden" />
      <CountCell count={jobs?.consumers} trouble={unattended} className="max-md:hidden" />
      {canOperate && (
        <Td className="w-0 pr-1.5 pl-0">
          <Controls queue={queue} />
        </Td>
      )}
    </Tr>
  );
}
