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
      <div className="flex min-w-0 flex-1 flex-col gap-1.5">
        {children.length > 0 ? children : <p className="text-muted">{empty}</p>}
        {note && <p className="text-muted text-xs">{note}</p>}
      </div>
    </div>
  );
}

function Entry({ name, note, children }: { name: string; note?: string; children: ReactNode }) {
  return (
    <div>
      <p className="flex items-center justify-between gap-2">
        <span className="truncate font-mono text-xs">{name}</span>
        {children}
      </p>
      {note && <p className="text-muted text-xs">{note}</p>}
    </div>
  );
}

function Moment({ caption, killed, stock, orders, outbox, jobs }: Frame) {
  const refunds = orders.flatMap((order) => order.refunds).length;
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
        <Column name="Orders" empty="No order" note={`${stock} in stock, ${plural(refunds, 'refund')}`}>
          {orders.map(({ id, status }) => (
            <Entry key={id} name={`order ${id}`}>
              <OrderStatus status={status} />
            </Entry>
          ))}
        </Column>
        <Column name="Outbox" empty="No row">
          {outbox.map(({ id, topic, queue, state }) => (
            <Entry key={id} name={topic} note={`for ${queue}`}>
              <Badge tone={state === 'pending' ? 'accent' : 'neutral'}>{state}</Badge>
            </Entry>
          ))}
        </Column>
        <Column name="Queue" empty="No job">
          {jobs.map(({ id, queue, name, state, runs, skipped }) => (
            <Entry
              key={`${queue} ${id}`}
              name={name}
              note={`on ${queue}${runs ? `, ${plural(runs, 'run')}` : ''}${skipped ? ', repeat skipped' : ''}`}
            >
              <Badge tone={state === 'completed' ? 'neutral' : 'accent'}>{state}</Badge>
            </Entry>
          ))}
        </Column>
      </div>
    </li>
  );
}

/** Orders, outbox and queue side by side, at each moment of an experiment. */
export function Frames({ frames }: { frames: Frame[] }) {
  return (
    <div className="overflow-hidden rounded-lg border">
      <div aria-hidden className={clsx(COLUMNS, 'font-medium text-muted text-xs/8 *:px-3 max-md:hidden')}>
        <p>Orders, in Postgres</p>
        <p>Outbox, in Postgres</p>
        <p>Queue, in Redis</p>
      </div>
      <ol aria-label="What was seen">
        {frames.map((frame) => (
          <Moment key={frame.caption} {...frame} />
        ))}
      </ol>
    </div>
  );
}
