import clsx from 'clsx';
import {
  CircleAlert,
  Cpu,
  Layers,
  type LucideIcon,
  Radio,
  Settings2,
  Split,
  TriangleAlert,
  Unplug,
} from 'lucide-react';
import Link from 'next/link';
import { useSearchParams } from 'next/navigation';
import { useOutbox } from '@/components/shell/session';
import { outboxPath, queuePath } from '@/lib/domain/links';
import type { Caption } from './captions';
import type { Column, MapNode } from './graph';

const icons: Record<Column, LucideIcon> = { topic: Radio, route: Split, queue: Layers, consumers: Cpu };

const looks: Record<Caption['tone'], { box: string; note: string; icon?: LucideIcon }> = {
  plain: { box: 'border-line-strong bg-raised', note: 'text-muted' },
  absent: { box: 'border-dashed border-warning/60 bg-surface', note: 'text-warning', icon: Unplug },
  warning: { box: 'border-warning/50 bg-warning-soft', note: 'text-warning', icon: TriangleAlert },
  danger: { box: 'border-danger/50 bg-danger-soft', note: 'text-danger', icon: CircleAlert },
};

const kinds: Record<Column, string> = { topic: 'Topic', route: 'Route', queue: 'Queue', consumers: 'Consumers of' };

interface BoxProps {
  node: MapNode;
  caption: Caption;
  /** What the lines from it show, for those who cannot see them. */
  leadsTo?: string;
}

/** A link to its messages. A group's box opens the group instead. */
export function Box({ node: { id, column, names }, caption, leadsTo }: BoxProps) {
  const outbox = useOutbox();
  const view = Object.fromEntries(useSearchParams());
  const { title, note, tone, explanation, query } = caption;
  const [name = ''] = names;
  const isGroup = names.length > 1;
  const isRoute = column === 'route';
  const look = looks[tone];
  const Icon = look.icon ?? icons[column];
  const frame = clsx('border', isRoute ? 'rounded-full' : 'rounded-lg', look.box);
  const heading = column === 'consumers' ? `${isGroup ? `${names.length} queues` : name}: ${title}` : title;
  return (
    <div className="group/box relative size-full">
      {isGroup && <div className={clsx('absolute inset-x-1.5 top-1 -bottom-1', frame)} />}
      <Link
        prefetch={false}
        data-box={id}
        href={
          isGroup ? outboxPath(outbox, 'map', { ...view, group: id }) : outboxPath(outbox, 'messages', { q: query })
        }
        title={[isGroup ? 'Open this group' : name, explanation ?? note].join('\n').trim()}
        aria-label={[`${kinds[column]} ${heading}`, note, explanation, leadsTo].filter(Boolean).join('. ')}
        className={clsx(
          'relative flex size-full items-center hover:border-muted focus-visible:outline-offset-1',
          isRoute ? 'gap-1.5 px-2.5' : 'gap-2.5 px-3 shadow-xs',
          frame,
        )}
      >
        <Icon
          className={clsx('shrink-0 @3xl:@max-[60rem]:hidden', isRoute ? 'size-3' : 'size-4', look.note)}
          strokeWidth={1.75}
        />
        <span className="min-w-0 flex-1">
          <span
            className={clsx(
              'block truncate text-xs/4.5',
              column !== 'consumers' && 'font-mono',
              isRoute ? 'text-muted' : 'font-medium',
            )}
          >
            {title}
          </span>
          {note && <span className={clsx('block truncate text-xs/4 tabular-nums', look.note)}>{note}</span>}
        </span>
      </Link>
      {column === 'queue' && !isGroup && (
        <Link
          prefetch={false}
          href={queuePath(outbox, name)}
          aria-label={`The page of ${name}`}
          title="The queue's page"
          className="absolute top-0.5 right-0.5 flex size-6 items-center justify-center rounded-md text-muted opacity-0 hover:bg-line hover:text-fg focus-visible:opacity-100 group-hover/box:opacity-100 pointer-coarse:opacity-100"
        >
          <Settings2 className="size-3.5" />
        </Link>
      )}
    </div>
  );
}
