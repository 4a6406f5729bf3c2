import { MINUTES_OR_MONTHS, mayMeanMonths, parseDuration } from '../durations';
import { badQuery, type Span } from './terms';

/** A span back from now, which is read from the database's clock, or a fixed time. */
export type Moment = { agoMs: number } | { epochMs: number };

const EXAMPLES = 'Give a span back from now, such as 15m, 2h or 7d, or a time, such as 2027-01-31T10:00Z.';
const MAX_AGO_MS = 1_000 * 365 * 86_400_000;
const SPAN_PART = /\d*\.?\d+\s*[a-z]+\s*/g;
const DATE = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[t\s]+(.*))?$/;
const CLOCK = /^(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)?\s*(?:z|utc|gmt)?(?:([+-])([01]?\d):?([0-5]\d)?)?$/;

function spanMs(text: string): number | undefined {
  const spans = text.replace(/^(now)?-|\s*ago$/g, '');
  if (spans === '' || spans.replace(SPAN_PART, '') !== '') return undefined;
  const total = (spans.match(SPAN_PART) ?? []).reduce((sum, part) => sum + (parseDuration(part) ?? Number.NaN), 0);
  return total <= MAX_AGO_MS ? total : undefined;
}

/** Undefined for a day or an hour that does not exist. A time without a zone is in UTC. */
function epochMs([, year, month = '', day = '']: string[], clock: string[]): number | undefined {
  const [, hour = '', minute, second = '00', fraction = 0, sign = '+', zoneHours = 0, zoneMinutes = 0] = clock;
  const wall = `${year}-${month.padStart(2, '0')}-${day.padStart(2, '0')}T${hour.padStart(2, '0')}:${minute}:${second}`;
  const time = new Date(`${wall}Z`);
  // Date rolls 30 February over into March.
  if (!time.toJSON()?.startsWith(wall) || Number(year) < 1) return undefined;
  const offsetMinutes = Number(`${sign}1`) * (Number(zoneHours) * 60 + Number(zoneMinutes));
  return time.getTime() + Math.round(Number(fraction) * 1000) - offsetMinutes * 60_000;
}

function whyUnreadable(text: string): string {
  if (/^\d\d?[-/.]\d\d?[-/.]\d{2,4}/.test(text)) return 'is ambiguous: day and month could be either way round';
  if (/^\d+$/.test(text)) return 'is ambiguous: it has no unit';
  if (/^(today|yesterday|tomorrow)$/.test(text)) return 'is ambiguous: it depends on the time zone';
  return CLOCK.test(text) ? 'is ambiguous: it names no day' : 'is not a time';
}

export function parseMoment(typed: string, span: Span): Moment {
  if (mayMeanMonths(typed)) throw badQuery(span, `"${typed}" ${MINUTES_OR_MONTHS}.`, EXAMPLES);
  const text = typed.trim().toLowerCase().slice(0, 100);
  const agoMs = text === 'now' ? 0 : spanMs(text);
  if (agoMs !== undefined) return { agoMs };

  const date = DATE.exec(text);
  const clock = date && CLOCK.exec(date[4] ?? '00:00');
  if (!date || !clock) throw badQuery(span, `"${typed}" ${whyUnreadable(text)}.`, EXAMPLES);
  const time = epochMs(date, clock);
  if (time === undefined) throw badQuery(span, `"${typed}" is not on the calendar.`, 'Write the year, month and day.');
  return { epochMs: time };
}

export function momentAt(moment: Moment, now: Date): Date {
  return new Date('agoMs' in moment ? now.getTime() - moment.agoMs : moment.epochMs);
}
