import { useSyncExternalStore } from 'react';

export type Zone = 'local' | 'utc';

const KEY = 'outdeck.zone';

function subscribe(onChange: () => void): () => void {
  window.addEventListener('storage', onChange);
  return () => window.removeEventListener('storage', onChange);
}

export function useZone(): Zone {
  return useSyncExternalStore(
    subscribe,
    () => (localStorage.getItem(KEY) === 'utc' ? 'utc' : 'local'),
    () => 'utc',
  );
}

export function setZone(zone: Zone): void {
  localStorage.setItem(KEY, zone);
  // The browser tells only the other tabs.
  window.dispatchEvent(new StorageEvent('storage', { key: KEY }));
}

const day = { month: 'short', day: 'numeric' } as const;
const minute = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const;
const second = { ...minute, second: '2-digit' } as const;

const styles = {
  day,
  minute,
  second,
  moment: { ...day, ...second },
  exact: { year: 'numeric', ...day, ...second, fractionalSecondDigits: 3, timeZoneName: 'short' },
} satisfies Record<string, Intl.DateTimeFormatOptions>;

export type TimeStyle = keyof typeof styles;

/** A date that is not in the present year has its year. */
export function formatTime(value: string | number, zone: Zone, style: TimeStyle = 'moment'): string {
  const date = new Date(value);
  const yearOf = (time: Date): number => (zone === 'utc' ? time.getUTCFullYear() : time.getFullYear());
  const year = 'day' in styles[style] && yearOf(date) !== yearOf(new Date()) ? 'numeric' : undefined;
  return date.toLocaleString('en-US', { year, ...styles[style], timeZone: zone === 'utc' ? 'UTC' : undefined });
}
