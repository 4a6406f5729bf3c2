import clsx from 'clsx';
import { Skull } from 'lucide-react';
import type { ReactNode } from 'react';
import { Badge } from '@/components/ui/badge';
import type { Frame } from '@/lib/domain/demo';
import { plural } from '@/lib/domain/format';
import { OrderStatus } from './order-marks';

const COLUMNS = 'grid md:grid-cols-3 md:divide-x';

function Column({
  name,
  empty,
  note,
  children,
}: {
  name: string;
  empty: string;
  note?: string;
  children: ReactNode[];
}) {
  return (
    <div className="flex min-w-0 gap-3 px-3 py-2">
      <p className="w-12 shrink-0 text-muted text-xs/5 md:sr-only">{name}</p>
      <div className="flex min-w-0 flex-1 flex-col gap-1">
        {children.length > 0 ? children : <p className="text-muted">{empty}</p>}
        {note && <p className="text-muted text-xs">{note}</p>}
      </div>
    </div>
  );
}

interface EntryProps {
  name: string;
  note?: string;
  changed: boolean;
  children: ReactNode;
}

function Entry({ name, note, changed, children }: EntryProps) {
  return (
    <div className={clsx('-mx-1.5 rounded px-1.5 py-0.5', changed && 'ring-1 ring-accent/50')}>
      <p className="flex items-center justify-between gap-2">
        <span className="truncate font-mono text-xs">{name}</span>
        {changed && <span className="sr-only">changed</span>}
        {children}
      </p>
      {note && <p className={clsx('text-xs', !changed && 'text-muted')}>{note}</p>}
    </div>
  );
}

/** Whether an entry is new or different since the moment before. */
function isNews(entry: object, earlier: object[] | undefined): boolean {
  return earlier?.every((other) => JSON.stringify(other) !== JSON.stringify(entry)) ?? false;
}

function jobNote({ queue, runs, skipped }: Frame['jobs'][number]): string {
  return [`on ${queue}`, runs > 0 && plural(runs, 'run'), skipped && 'repeat skipped'].filter(Boolean).join(', ');
}

function Moment({ frame, before }: { frame: Frame; before: Frame | undefined }) {
  const { caption, killed, stock, orders, outbox, jobs } = frame;
  return (
    <li className="border-t max-md:first:border-t-0">
      <div className={clsx('flex flex-wrap items-center gap-x-3 px-3 py-1.5', killed ? 'bg-danger-soft' : 'bg-canvas')}>
        <h4 className="flex-1 font-medium max-md:basis-full">{caption}</h4>
        {killed && (
          <p className="flex items-center gap-1.5 text-danger text-xs">
            <Skull className="size-3.5" /> {killed.process}, process {killed.pid}, {killed.signal}
          </p>
        )}
      </div>
      <div className={clsx(COLUMNS, 'border-t')}>
        <Column name="Orders" empty="No order" note={`${stock} mugs in stock`}>
          {orders.map((order) => (
            <Entry
              key={order.id}
              name={`order ${order.id}`}
              note={order.status === 'CANCELLED' ? plural(order.refunds.length, 'refund') : undefined}
              changed={isNews(order, before?.orders)}
            >
              <OrderStatus status={order.status} />
            </Entry>
          ))}
        </Column>
        <Column name="Outbox" empty="No row">
          {outbox.map((row) => (
            <Entry key={row.id} name={row.topic} note={`for ${row.queue}`} changed={isNews(row, before?.outbox)}>
              <Badge tone={row.state === 'pending' ? 'accent' : 'neutral'}>{row.state}</Badge>
            </Entry>
          ))}
        </Column>
        <Column name="Queue" empty="No job">
          {jobs.map((job) => (
            <Entry
              key={`${job.queue} ${job.id}`}
              name={job.name}
              note={jobNote(job)}
              changed={isNews(job, before?.jobs)}
            >
              <Badge tone={job.state === 'completed' ? 'success' : 'neutral'}>{job.state}</Badge>
            </Entry>
          ))}
        </Column>
      </div>
    </li>
  );
}

/** Orders, outbox and queue side by side, at each moment of an experiment. What changed is outlined. */
export function Frames({ frames }: { frames: Frame[] }) {
  return (
    <div className="overflow-hidden rounded-lg border">
      <div aria-hidden className={clsx(COLUMNS, 'font-medium text-muted text-xs/8 *:px-3 max-md:hidden')}>
        <p>Orders, in Postgres</p>
        <p>Outbox, in Postgres</p>
        <p>Queue, in Redis</p>
      </div>
      <ol aria-label="What was seen">
        {frames.map((frame, index) => (
          <Moment key={frame.caption} frame={frame} before={frames[index - 1]} />
        ))}
      </ol>
    </div>
  );
}
