'use client';

import { useState } from 'react';
import {
  Area,
  AreaChart,
  CartesianGrid,
  type MouseHandlerDataParam,
  ReferenceArea,
  Tooltip,
  XAxis,
  YAxis,
} from 'recharts';
import { formatTime, useZone, type Zone } from '@/components/ui/time-zone';
import type { ChartPoint, ChartRange, Charts } from '@/lib/domain/charts';
import type { ChartSpec } from './chart-specs';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const tickEvery: Record<ChartRange, number> = {
  '15m': 3 * MINUTE,
  '1h': 10 * MINUTE,
  '6h': HOUR,
  '24h': 4 * HOUR,
  '7d': DAY,
};

/** Round times on the viewer's clock. */
function timeTicks(first: number, last: number, range: ChartRange, zone: Zone): number[] {
  const step = tickEvery[range];
  const offset = zone === 'utc' ? 0 : new Date(last).getTimezoneOffset() * MINUTE;
  const start = Math.ceil((first - offset) / step) * step + offset;
  return Array.from({ length: Math.floor((last - start) / step) + 1 }, (_, index) => start + index * step);
}

/** Zero and two round values that reach `highest`. Durations are round in their own unit. */
export function valueTicks(highest: number, isDuration = false): number[] {
  const half = highest / 2;
  const unit = (isDuration && [DAY, HOUR, MINUTE].find((size) => half > size / 2)) || 1;
  const magnitude = 10 ** Math.floor(Math.log10(unit > 1 ? Math.max(half / unit, 1) : half)) * unit;
  const step = ([1, 2, 3, 5].find((factor) => factor * magnitude >= half) ?? 10) * magnitude;
  return [0, step, 2 * step];
}

interface PlotProps {
  spec: ChartSpec;
  charts: Charts;
  onPeriod(from: number, to: number): void;
}

const startOf = (point: ChartPoint): number => Date.parse(point.at);
const axis = { axisLine: false, tickLine: false, tick: { fill: 'var(--muted)', fontSize: 11 } };

function Readout({ spec, point }: { spec: ChartSpec; point: ChartPoint }) {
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
            <span className="font-medium tabular-nums">{amount === null ? 'nothing sent' : spec.format(amount)}</span>
          </p>
        );
      })}
      {point.noWorker && <p className="text-danger">No worker ran</p>}
    </div>
  );
}

export default function Plot({ spec, charts, onPeriod }: PlotProps) {
  const { points, outages, stepSeconds, range, createdAt } = charts;
  const zone = useZone();
  const [drag, setDrag] = useState<{ from: number; to: number }>();
  const times = points.map(startOf);
  const [first = 0, last = 0] = [times[0], times.at(-1)];
  const highest = Math.max(spec.floor, ...points.flatMap((point) => spec.series.map(({ value }) => value(point) ?? 0)));
  const ticks = valueTicks(highest, spec.isDuration);
  // A line at zero would say that all was well before there was an outbox.
  const existed = (point: ChartPoint): boolean => startOf(point) + stepSeconds * 1_000 > Date.parse(createdAt);

  function follow({ activeLabel }: MouseHandlerDataParam): void {
    if (drag && activeLabel !== undefined) setDrag({ ...drag, to: Number(activeLabel) });
  }

  function finish(): void {
    setDrag(undefined);
    if (drag && drag.from !== drag.to)
      onPeriod(Math.min(drag.from, drag.to), Math.max(drag.from, drag.to) + stepSeconds * 1_000);
  }

  return (
    <AreaChart
      responsive
      data={points}
      syncId="overview"
      aria-label={`${spec.title} over the last ${range}`}
      margin={{ top: 8, right: 4, bottom: 0, left: 0 }}
      className="size-full select-none [&_*:not(:focus-visible)]:outline-none"
      style={{ cursor: 'crosshair' }}
      onMouseDown={({ activeLabel }) => activeLabel !== undefined && setDrag({ from: +activeLabel, to: +activeLabel })}
      onMouseMove={follow}
      onMouseUp={finish}
      onMouseLeave={() => setDrag(undefined)}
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
      <YAxis {...axis} width={54} ticks={ticks} domain={[0, ticks.at(-1) ?? highest]} tickFormatter={spec.format} />
      {outages.map(({ from, to }) => (
        <ReferenceArea
          key={from}
          x1={Math.max(first, Math.min(Date.parse(from), last - stepSeconds * 1_000))}
          x2={Math.min(last, Date.parse(to))}
          fill="var(--danger)"
          fillOpacity={0.1}
        />
      ))}
      {spec.series.map(({ label, color, value }) => (
        <Area
          key={label}
          name={label}
          dataKey={(point: ChartPoint) => (existed(point) ? value(point) : value(point) || null)}
          stroke={color}
          strokeWidth={1.5}
          fill={color}
          fillOpacity={0.07}
          isAnimationActive={false}
          activeDot={{ r: 3, stroke: 'var(--surface)' }}
          // A value between two gaps has no line to stand on.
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
  );
}
