import { plural } from '../format';
import type { MarkerChange } from './views';

// The order in which Outdeck and the old relay take over from each other, as the console and the command line say it.
// With a sent marker, one stops before the other starts, or both would send the same rows. Without one, nothing records
// where a relay stopped, so the two must overlap, or the rows in between would never be sent.

export const RELAY_STOPPED = 'The old relay has stopped. If it still ran, both would send the same rows.';

const GAP = 'Rows written while neither relay runs would be missed.';
export const RELAY_STILL_RUNS = `The old relay is still running, or the table never had one. ${GAP}`;
export const RELAY_RUNS_AGAIN = `The old relay is running again, or no more rows need sending. ${GAP}`;
export const STOP_RELAY_NEXT =
  'Let the old relay send the rows that were written until now, then stop it. Until it stops, consumers get each new row from both.';

export function describeMarkerChange({ resent, abandoned, exact }: MarkerChange): string {
  if (resent === null)
    return 'This changes which rows count as sent. Counting how many would be sent again took too long.';
  const rows = (count: number): string => `${exact ? '' : 'at least '}${plural(count, 'row')}`;
  if (abandoned === null)
    return `The old marker is gone, so Outdeck cannot tell what it had sent. This change sends ${rows(resent)}, perhaps again.`;
  const effects = [
    resent > 0 && `resends ${rows(resent)} already sent`,
    abandoned > 0 && `leaves ${rows(abandoned)} unsent for good`,
  ];
  return `This change ${effects.filter(Boolean).join(', and ')}.`;
}
