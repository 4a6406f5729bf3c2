'use client';

import { type MouseEvent as ReactMouseEvent, useEffect, useEffectEvent, useState } from 'react';
import { Area, AreaChart, CartesianGrid, ReferenceArea, Tooltip, XAxis, YAxis } from 'recharts';
import { formatTime, useZone } from '@/components/ui/time-zone';
import type { Charts } from '@/lib/domain/charts';
import { type ChartSpec, type Point, timeTicks, valueTicks } from './chart-specs';

interface PlotProps {
  spec: ChartSpec;
  charts: Charts;
  onPeriod(from: number, to: number): void;
}

const Y_AXIS_WIDTH = 54;
const RIGHT_MARGIN = 4;

const startOf = (point: Point): number => Date.parse(point.at);
const axis = { axisLine: false, tickLine: false, tick: { fill: 'var(--muted)', fontSize: 11 } };

function Readout({ spec, point }: { spec: ChartSpec; point: Point }) {
  const zone = useZone();
  return (
    <div className="popup min-w-36 px-2.5 py-2 text-xs/5">
      <p className="text-muted">{formatTime(point.at, zone)}</p>
      {spec.series.map(({ label, color, value }) => {
        const amount = value(point);
        return (
          <p key={label} className="flex items-center gap-1.5">
            <span className="h-0.5 w-2.5" style={{ background: color }} />
            <span className="flex-1 pr-3">{label}</span>
            <span className="font-medium tabular-nums">
              {amount === null ? (spec.gap?.toLowerCase() ?? 'unknown') : spec.format(amount)}
            </span>
          </p>
        );
      })}
      {point.noWorker && <p className="text-danger">No worker ran</p>}
    </div>
  );
}

interface Drag {
  chart: DOMRect;
  from: number;
  to: number;
}

/** A drag across the chart's steps. It follows the mouse over the whole window, so that it may end past an edge. */
function useDrag(
  times: number[],
  onEnd: (from: number, to: number) => void,
): [Drag | undefined, (event: ReactMouseEvent) => void] {
  const [drag, setDrag] = useState<Drag>();

  function timeAt(x: number, { left, width }: DOMRect): number {
    const share = (x - left - Y_AXIS_WIDTH) / (width - Y_AXIS_WIDTH - RIGHT_MARGIN);
    return times[Math.round(Math.min(1, Math.max(0, share)) * (times.length - 1))] ?? 0;
  }

  const follow = useEffectEvent(({ type, clientX }: MouseEvent) => {
    if (!drag) return;
    const to = timeAt(clientX, drag.chart);
    setDrag(type === 'mouseup' ? undefined : { ...drag, to });
    if (type === 'mouseup' && to !== drag.from) onEnd(Math.min(drag.from, to), Math.max(drag.from, to));
  });

  const isDragging = drag !== undefined;
  useEffect(() => {
    if (!isDragging) return undefined;
    const ended = new AbortController();
    for (const type of ['mousemove', 'mouseup'] as const)
      window.addEventListener(type, (event) => follow(event), { signal: ended.signal });
    return () => ended.abort();
  }, [isDragging]);

  function start({ button, clientX, currentTarget }: ReactMouseEvent): void {
    if (button !== 0) return;
    const chart = currentTarget.getBoundingClientRect();
    const from = timeAt(clientX, chart);
    setDrag({ chart, from, to: from });
  }

  return [drag, start];
}

export default function Plot({ spec, charts, onPeriod }: PlotProps) {
  const { points, outages, stepSeconds, range, createdAt } = charts;
  const zone = useZone();
  const times = points.map(startOf);
  const [first = 0, last = 0] = [times[0], times.at(-1)];
  const heights = points.flatMap((point) => {
    const values = spec.series.map(({ value }) => value(point) ?? 0);
    return spec.isStacked ? values.reduce((sum, value) => sum + value) : values;
  });
  const highest = Math.max(spec.floor, ...heights);
  const ticks = valueTicks(highest, spec.isDuration);
  // A line at zero would say that all was well before there was an outbox.
  const existed = (point: Point): boolean => startOf(point) + stepSeconds * 1_000 > Date.parse(createdAt);

  const [drag, startDrag] = useDrag(times, (from, to) => onPeriod(from, to + stepSeconds * 1_000));

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: the search box takes the same period by keyboard.
    <div className="size-full" onMouseDown={startDrag}>
      <AreaChart
        responsive
        data={points}
        syncId="overview"
        aria-label={`${spec.title} over the last ${range}`}
        margin={{ top: 8, right: RIGHT_MARGIN, bottom: 0, left: 0 }}
        className="size-full select-none [&_*:not(:focus-visible)]:outline-none"
        style={{ cursor: 'crosshair' }}
      >
        <CartesianGrid vertical={false} stroke="var(--line)" />
        <XAxis
          {...axis}
          type="number"
          dataKey={startOf}
          domain={[first, last]}
          ticks={timeTicks(first, last, range, zone)}
          minTickGap={24}
          height={22}
          tickFormatter={(time) => formatTime(time, zone, range === '7d' ? 'day' : 'minute')}
        />
        <YAxis
          {...axis}
          width={Y_AXIS_WIDTH}
          ticks={ticks}
          domain={[0, ticks.at(-1) ?? highest]}
          tickFormatter={spec.format}
        />
        {outages.map(({ from, to }) => (
          <ReferenceArea
            key={from}
            x1={Math.max(first, Math.min(Date.parse(from), last - stepSeconds * 1_000))}
            x2={Math.min(last, Date.parse(to))}
            fill="var(--danger)"
            fillOpacity={0.1}
          />
        ))}
        {spec.series.map(({ label, color, value, hidesZero }) => (
          <Area
            key={label}
            name={label}
            dataKey={(point: Point) => (existed(point) && !hidesZero ? value(point) : value(point) || null)}
            stroke={color}
            strokeWidth={1.5}
            fill={color}
            fillOpacity={spec.isStacked ? 0.25 : 0.07}
            stackId={spec.isStacked ? 'whole' : undefined}
            isAnimationActive={false}
            activeDot={{ r: 3, stroke: 'var(--surface)' }}
            // A value between two gaps has no line, so it is drawn as a dot.
            dot={({ cx, cy, index, points: drawn }) =>
              cy != null &&
              drawn[index - 1]?.y == null &&
              drawn[index + 1]?.y == null && <circle key={index} cx={cx} cy={cy} r={1.5} fill={color} />
            }
          />
        ))}
        {drag && <ReferenceArea x1={drag.from} x2={drag.to} fill="var(--accent)" fillOpacity={0.15} />}
        <Tooltip
          isAnimationActive={false}
          filterNull={false}
          cursor={{ stroke: 'var(--line-strong)' }}
          content={({ label }) => {
            const point = points[times.indexOf(Number(label))];
            return point && <Readout spec={spec} point={point} />;
          }}
        />
      </AreaChart>
    </div>
  );
}
