import clsx from 'clsx';
import Link from 'next/link';
import { type KeyboardEvent, useMemo, useState } from 'react';
import { useOutbox } from '@/components/shell/session';
import { outboxPath } from '@/lib/domain/links';
import { Box } from './box';
import { type Captions, titleOf } from './captions';
import { type Column, columns, type Graph, type MapEdge, type MapNode, waysThrough } from './graph';
import { boxes, layOut, WIDTH } from './layout';

const headings: Record<Column, string> = { topic: 'Topics', route: 'Routes', queue: 'Queues', consumers: 'Consumers' };
const strokes = {
  plain: 'stroke-accent',
  absent: 'stroke-warning',
  warning: 'stroke-warning',
  danger: 'stroke-danger',
};

/** Moving dots on more lines than this would be noise, and work for the browser. */
const MAX_ANIMATED = 40;

const share = (x: number): string => `${(x / WIDTH) * 100}%`;
const across = (column: Column) => ({ left: share(boxes[column].left), width: share(boxes[column].width) });

/** The map on a wide screen: four columns of boxes, and lines with their rates. */
export function Diagram({ graph, captions }: { graph: Graph; captions: Captions }) {
  const outbox = useOutbox();
  const structure = graph.nodes.map(({ id }) => id).join() + graph.edges.map(({ id }) => id).join();
  // Each answer gives a new graph, which mostly has the structure of the last.
  const { height, middles, lines } = useMemo(() => layOut(graph), [structure]);
  const [activeId, setActiveId] = useState<string>();
  const lit = activeId !== undefined && middles.has(activeId) ? waysThrough(graph, activeId) : undefined;
  const dimmed = (id: string): string | false | undefined => lit && !lit.has(id) && 'opacity-25';

  const middleOf = ({ id }: MapNode): number => middles.get(id) ?? 0;
  const inColumn = (column: Column): MapNode[] =>
    graph.nodes.filter((node) => node.column === column).sort((a, b) => middleOf(a) - middleOf(b));
  const leaving = (node: MapNode): MapEdge[] => graph.edges.filter(({ from }) => from === node);
  const describe = (edge: MapEdge): string =>
    `${captions.rateOf(edge).text} to ${edge.to.column === 'consumers' ? 'its consumers' : `${edge.to.column} ${titleOf(edge.to)}`}`;

  /** Up and down stay in the column. Left and right follow the straightest line. */
  function move(event: KeyboardEvent, node: MapNode): void {
    const column = inColumn(node.column);
    const distance = (other: MapNode): number => Math.abs(middleOf(other) - middleOf(node));
    const nearest = (others: MapNode[]): MapNode | undefined => others.sort((a, b) => distance(a) - distance(b))[0];
    const target = {
      ArrowUp: column[column.indexOf(node) - 1],
      ArrowDown: column[column.indexOf(node) + 1],
      ArrowLeft: nearest(graph.edges.filter(({ to }) => to === node).map(({ from }) => from)),
      ArrowRight: nearest(leaving(node).map(({ to }) => to)),
    }[event.key];
    if (!target || event.altKey || event.metaKey) return;
    event.preventDefault();
    event.currentTarget
      .closest('section')
      ?.querySelector<HTMLElement>(`[data-box="${CSS.escape(target.id)}"]`)
      ?.focus();
  }

  const drawn = graph.edges.flatMap((edge) => {
    const line = lines.get(edge.id);
    return line ? { ...edge, ...line, ...captions.rateOf(edge) } : [];
  });
  return (
    <section aria-label="Map" className="rounded-lg border bg-canvas @max-3xl:hidden">
      <div aria-hidden className="sticky top-0 z-10 rounded-t-lg border-b bg-canvas px-5">
        <div className="relative h-9 font-medium text-muted text-xs/9">
          {columns.map((column) => (
            <span key={column} className="absolute" style={across(column)}>
              {headings[column]}
            </span>
          ))}
        </div>
      </div>
      <div className="relative m-5" style={{ height }}>
        <svg
          aria-hidden
          viewBox={`0 0 ${WIDTH} ${height}`}
          preserveAspectRatio="none"
          className="absolute inset-0 size-full overflow-visible fill-none **:[vector-effect:non-scaling-stroke]"
        >
          {drawn.map(({ id, to, path, perSecond }) => {
            const width = Math.min(2 + 2 * Math.log10(1 + perSecond), 8);
            return (
              <g key={id} className={clsx('transition-opacity', dimmed(id))}>
                {perSecond > 0 ? (
                  <g className={strokes[captions.of(to).tone]}>
                    <path d={path} strokeWidth={width + 1} opacity={0.2} />
                    {drawn.length <= MAX_ANIMATED && (
                      <path
                        d={path}
                        strokeWidth={2.5}
                        strokeLinecap="round"
                        strokeDasharray="0 14"
                        className="motion-safe:animate-flow"
                      />
                    )}
                  </g>
                ) : (
                  <path d={path} className="stroke-series/70" />
                )}
              </g>
            );
          })}
        </svg>
        {drawn.map(({ id, rate, perSecond, isKnown, text, query }) => {
          if (perSecond === 0 && isKnown) return null;
          const look = {
            'aria-hidden': true,
            style: { left: share(rate.x), top: rate.y },
            className: clsx(
              'absolute -translate-1/2 rounded-full border bg-surface px-1.5 text-[11px]/4.5 tabular-nums transition-opacity',
              dimmed(id),
            ),
          };
          return query ? (
            <Link key={id} {...look} prefetch={false} tabIndex={-1} href={outboxPath(outbox, 'messages', { q: query })}>
              {text}
            </Link>
          ) : (
            <span key={id} {...look}>
              {text}
            </span>
          );
        })}
        {columns.map((column) => (
          <ul key={column} aria-label={headings[column]}>
            {inColumn(column).map((node) => (
              <li
                key={node.id}
                className={clsx('absolute -translate-y-1/2 transition-opacity *:scroll-my-16', dimmed(node.id))}
                style={{ ...across(column), top: middleOf(node), height: boxes[column].height }}
                onPointerEnter={() => setActiveId(node.id)}
                onPointerLeave={() => setActiveId(undefined)}
                onFocus={() => setActiveId(node.id)}
                onBlur={() => setActiveId(undefined)}
                onKeyDown={(event) => move(event, node)}
              >
                <Box node={node} caption={captions.of(node)} leadsTo={leaving(node).map(describe).join(', ')} />
              </li>
            ))}
          </ul>
        ))}
      </div>
    </section>
  );
}
