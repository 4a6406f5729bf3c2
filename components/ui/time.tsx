'use client';

import { useEffect, useState } from 'react';
import { formatRelative } from '@/lib/domain/format';
import { formatTime, type TimeStyle, useZone } from './time-zone';

function Relative({ value }: { value: number }) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1_000);
    return () => clearInterval(timer);
  }, []);
  return formatRelative(value - now);
}

interface TimeProps {
  value: string | number;
  relative?: boolean;
  format?: TimeStyle;
}

/** A moment in the zone that the viewer chose. Hovering gives it in full. */
export function Time({ value, relative, format }: TimeProps) {
  const zone = useZone();
  const date = new Date(value);
  return (
    <time
      dateTime={date.toISOString()}
      title={formatTime(value, zone, 'exact')}
      className="whitespace-nowrap tabular-nums"
    >
      {relative ? <Relative value={date.getTime()} /> : formatTime(value, zone, format)}
    </time>
  );
}
