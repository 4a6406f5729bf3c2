'use client';

import { keepPreviousData, useQuery } from '@tanstack/react-query';
import dynamic from 'next/dynamic';
import { useRouter } from 'next/navigation';
import { parseAsStringLiteral, useQueryState } from 'nuqs';
import { api, LIVE_MS } from '@/components/api/client';
import { periodTerms } from '@/components/messages/query-text';
import { Section } from '@/components/ui/page';
import { Segmented } from '@/components/ui/segmented';
import { Loaded, Loading } from '@/components/ui/states';
import { chartRangeNames, chartRanges } from '@/lib/domain/charts';
import { outboxPath } from '@/lib/domain/links';
import { type ChartSpec, chartSpecs } from './chart-specs';

const Plot = dynamic(() => import('./plot'), {
  ssr: false,
  loading: () => <div role="status" aria-label="Loading" className="h-full rounded-md bg-canvas" />,
});

function Caption({ spec }: { spec: ChartSpec }) {
  return (
    <figcaption className="flex items-center gap-x-2 whitespace-nowrap max-sm:flex-wrap">
      <span className="font-medium max-sm:flex-1">{spec.title}</span>
      <span className="flex-1 truncate text-muted text-xs max-sm:order-last max-sm:basis-full">{spec.meaning}</span>
      {spec.series.map(({ label, color }) => (
        <span key={label} className="ml-1 flex items-center gap-1.5 text-muted text-xs">
          <span className="h-0.5 w-2.5" style={{ background: color }} />
          {label}
        </span>
      ))}
    </figcaption>
  );
}

export function Charts({ outbox, queue, scope }: { outbox: string; queue?: string; scope: string }) {
  const router = useRouter();
  const [range, setRange] = useQueryState('range', parseAsStringLiteral(chartRangeNames).withDefault('15m'));
  const query = useQuery(
    api.health.charts.queryOptions({
      input: { outbox, range, queue },
      refetchInterval: Math.min(Math.max(LIVE_MS, chartRanges[range].stepSeconds * 200), 30_000),
      placeholderData: keepPreviousData,
    }),
  );
  const list = (from: number, to: number): void =>
    router.push(outboxPath(outbox, 'messages', { q: `${periodTerms(from, to)} ${scope}`.trim() }));
  const options = chartRangeNames.map((name) => ({ value: name, label: name }));

  return (
    <Section
      title="Activity"
      actions={<Segmented aria-label="Time range" value={range} onChange={setRange} options={options} />}
    >
      <Loaded query={query} loading={<Loading rows={11} />}>
        {(charts) => (
          <>
            <div className="grid gap-px overflow-hidden rounded-lg border bg-line lg:grid-cols-2">
              {chartSpecs.map((spec) => (
                <figure key={spec.title} aria-label={spec.title} className="min-w-0 bg-surface px-4 pt-3 pb-2">
                  <Caption spec={spec} />
                  <div className="relative mt-2 h-32">
                    <Plot spec={spec} charts={charts} onPeriod={list} />
                    {charts.points.every((point) => spec.series.every(({ value }) => value(point) === null)) && (
                      <p className="pointer-events-none absolute inset-x-0 top-10 text-center text-muted text-xs">
                        {spec.gap ? `${spec.gap} in this period.` : 'Unknown, because no worker ran or Redis is away.'}
                      </p>
                    )}
                  </div>
                </figure>
              ))}
            </div>
            <div className="flex flex-wrap gap-x-5 gap-y-1 text-muted text-xs">
              {charts.outages.length > 0 && (
                <p className="flex items-center gap-1.5">
                  <span className="size-3 rounded-xs bg-danger/15" /> No worker ran
                </p>
              )}
              {charts.estimated && <p>Arrivals and backlog are estimated from a sample.</p>}
              <p className="ml-auto pointer-coarse:hidden">Drag across a chart to list the messages of that period.</p>
            </div>
          </>
        )}
      </Loaded>
    </Section>
  );
}
