import clsx from 'clsx';
import { CornerDownRight, X } from 'lucide-react';
import Link from 'next/link';
import { useOutbox } from '@/components/shell/session';
import { Section } from '@/components/ui/page';
import {
  type Chain,
  type ChainRow,
  missingWords,
  type Phase,
  type PhaseKind,
  partialNote,
  phaseNames,
  totalMs,
} from '@/lib/domain/chain';
import { formatDuration, plural } from '@/lib/domain/format';
import { outboxPath } from '@/lib/domain/links';
import { StateBadge } from './state-badge';
import { type TimeScale, timeScale } from './time-scale';

const fills: Record<PhaseKind, string> = {
  held: 'border border-series',
  relay: 'bg-series',
  waiting: 'bg-accent/35',
  running: 'bg-accent',
  job: 'bg-linear-to-r from-accent/35 to-accent',
};

const MAX_INDENT = 6;
const COLUMNS = 'grid grid-cols-[minmax(0,1fr)_auto] gap-x-4 px-3 sm:grid-cols-[minmax(0,2fr)_minmax(0,4fr)_5.25rem]';

const spanOf = ({ start, ms }: Phase): [number, number] => [Date.parse(start), Date.parse(start) + ms];

function across(scale: TimeScale, [from, to]: [number, number]): { left: string; width: string } {
  const [left = 0, right = 0] = [from, to].map((moment) => scale.placeOf(moment) * 100);
  return { left: `${left}%`, width: `${right - left}%` };
}

const HATCHED = 'bg-[repeating-linear-gradient(-45deg,var(--line-strong)_0_1px,transparent_1px_5px)]';

function Bar({ row: { message, phases, failures, ongoing }, scale }: { row: ChainRow; scale: TimeScale }) {
  const hasFailed = message?.cause === 'consumer' || message?.cause === 'failed';
  const ending = hasFailed ? phases.slice(-1).map((phase) => spanOf(phase)[1]) : [];
  return (
    <span className="relative mr-1.5 block h-full min-h-6 max-sm:col-span-2 max-sm:row-start-2">
      {scale.cuts.map(({ from, to }) => (
        <span key={from} className={clsx('absolute inset-y-0 opacity-60', HATCHED)} style={across(scale, [from, to])} />
      ))}
      {phases.map((phase) => {
        const isLast = phase === phases.at(-1);
        return (
          <span
            key={phase.kind}
            style={across(scale, spanOf(phase))}
            className="absolute top-1/2 h-2.5 min-w-0.5 -translate-y-1/2 bg-surface"
          >
            <span
              className={clsx(
                'block h-full',
                phase === phases[0] && 'rounded-l-xs',
                isLast && 'rounded-r-xs',
                isLast && hasFailed ? 'bg-danger' : fills[phase.kind],
                isLast && ongoing && 'motion-safe:animate-pulse',
              )}
            />
          </span>
        );
      })}
      {[...new Set([...failures.map(Date.parse), ...ending])].map((at) => (
        <span key={at} className="absolute top-1/2 -translate-1/2" style={{ left: across(scale, [at, at]).left }}>
          <Failure />
        </span>
      ))}
    </span>
  );
}

function Failure() {
  return <X className="size-3.5 rounded-full bg-danger stroke-4 p-0.75 text-surface ring-1 ring-surface" />;
}

function Indent({ depth }: { depth: number }) {
  if (depth === 0) return null;
  const marginLeft = `${(Math.min(depth, MAX_INDENT) - 1) * 0.75}rem`;
  return <CornerDownRight className="mt-0.5 size-3 shrink-0 text-muted" style={{ marginLeft }} />;
}

interface RowProps {
  row: ChainRow;
  cause: ChainRow | undefined;
  scale: TimeScale;
  current: string;
  onOpen(id: string): void;
}

function Row({ row, cause, scale, current, onOpen }: RowProps) {
  const { depth, message, missing, phases, failures, eventId } = row;
  if (!message)
    return (
      <p className="flex gap-1.5 px-3 py-2 text-muted" title={`Event ${eventId}`}>
        <Indent depth={depth} />
        {missingWords[missing ?? 'removed']}
      </p>
    );
  const split = [
    ...phases.map(({ kind, ms }) => `${phaseNames[kind]} ${formatDuration(ms)}`),
    ...(failures.length > 0 ? [plural(failures.length, 'failed attempt')] : []),
  ].join(', ');
  return (
    <button
      type="button"
      aria-current={message.id === current}
      title={[`Message ${message.id}: ${split}`, message.error].filter(Boolean).join('\n')}
      onClick={() => onOpen(message.id)}
      className={clsx(COLUMNS, 'w-full text-left', message.id === current ? 'bg-subtle' : 'hover:bg-subtle/60')}
    >
      <span className="flex gap-1.5 pt-1.5 sm:pb-1.5">
        <Indent depth={depth} />
        <span className="min-w-0 font-mono">
          <span className="block truncate font-medium">{message.topic}</span>
          <span className="block truncate text-muted">
            {message.queue}
            {message.replayOf && <span className="font-sans"> · replay</span>}
          </span>
        </span>
      </span>
      <Bar row={row} scale={scale} />
      <span className="flex flex-col items-end pt-1 sm:pb-1">
        <StateBadge message={message} />
        <span className="whitespace-nowrap text-muted tabular-nums">{formatDuration(totalMs(phases))}</span>
        <span className="sr-only">
          {split}
          {cause?.message && `. Caused by ${cause.message.topic} on ${cause.message.queue}`}
        </span>
      </span>
    </button>
  );
}

function Axis({ scale }: { scale: TimeScale }) {
  const labelled = scale.cuts.length <= 3 ? scale.cuts : [];
  return (
    <div
      aria-hidden
      className={clsx(COLUMNS, 'border-b bg-canvas text-muted text-xs/7', labelled.length === 0 && 'max-sm:hidden')}
    >
      <span className="max-sm:hidden">Topic and queue</span>
      <span className="relative mr-1.5 h-7 max-sm:col-span-2">
        {labelled.map(({ from, to }) => (
          <span
            key={from}
            className="absolute flex justify-center whitespace-nowrap text-[11px]/7 tabular-nums"
            style={across(scale, [from, to])}
          >
            {formatDuration(to - from)}
          </span>
        ))}
      </span>
      <span className="text-right max-sm:hidden">Took</span>
    </div>
  );
}

/** The events that led to a message and that it led to, each with the time that it spent at each stage. */
export function Waterfall({ chain, ...props }: { chain: Chain } & Pick<RowProps, 'current' | 'onOpen'>) {
  const phases = chain.rows.flatMap((row) => row.phases);
  const failures = chain.rows.flatMap((row) => row.failures.map(Date.parse));
  const scale = timeScale([...phases.flatMap(spanOf), ...failures]);
  const kinds = (Object.keys(fills) as PhaseKind[]).filter((kind) => phases.some((phase) => phase.kind === kind));
  const isOngoing = chain.rows.some(({ ongoing }) => ongoing);
  return (
    <Section
      title={
        <>
          Chain{' '}
          <span className="ml-1 font-normal text-muted">
            {formatDuration(scale.end - scale.start)} {isOngoing ? 'so far' : 'from first to last'}
          </span>
        </>
      }
      description={partialNote(chain)}
      actions={
        <Link
          className="link text-muted text-xs"
          href={outboxPath(useOutbox(), 'messages', { q: chain.query, order: 'oldest' })}
        >
          List the chain
        </Link>
      }
    >
      <div className="overflow-hidden rounded-lg border text-xs">
        <Axis scale={scale} />
        <ol aria-label="Chain" className="relative max-h-112 divide-y overflow-y-auto">
          {chain.rows.map((row, at) => (
            <li key={row.message?.id ?? row.eventId} ref={row.message?.id === props.current ? scrollListTo : undefined}>
              <Row
                row={row}
                cause={chain.rows.slice(0, at).findLast(({ depth }) => depth < row.depth)}
                scale={scale}
                {...props}
              />
            </li>
          ))}
        </ol>
        <p aria-hidden className="flex flex-wrap gap-x-4 border-t bg-canvas px-3 py-1 text-muted text-xs/5">
          {kinds.map((kind) => (
            <span key={kind} className="flex items-center gap-1.5">
              <span className={clsx('size-2.5 rounded-xs', fills[kind])} />
              {phaseNames[kind]}
            </span>
          ))}
          {failures.length > 0 && (
            <span className="flex items-center gap-1.5">
              <Failure />
              failed attempt
            </span>
          )}
          {scale.cuts.length > 0 && (
            <span className="flex items-center gap-1.5 sm:ml-auto">
              <span className={clsx('size-3 border', HATCHED)} />
              not to scale
            </span>
          )}
        </p>
      </div>
    </Section>
  );
}

/** Brings the open message to the middle of a long list. `scrollIntoView` would scroll the drawer too. */
function scrollListTo(item: HTMLElement | null): void {
  const list = item?.parentElement;
  if (item && list) list.scrollTop = item.offsetTop - (list.clientHeight - item.clientHeight) / 2;
}
